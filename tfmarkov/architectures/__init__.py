"""Architectures, selected by the `markov` setting.

Each file holds one frozen config class and imports no TensorFlow. Its Keras layer is in `encoders/`.
"""

from tfmarkov.architectures.base import Architecture, EncoderSpec
from tfmarkov.architectures.convolution_stack import ConvolutionStack
from tfmarkov.architectures.ensemble import Ensemble
from tfmarkov.architectures.markov_chain import MarkovChainNetwork
from tfmarkov.architectures.markov_equilibrium import EquilibriumNetwork
from tfmarkov.architectures.markov_loss import MarkovLossNetwork

# The first entry is the default of a model's constructor.
NETWORKS: dict[str, type[Architecture]] = {
    architecture.name: architecture
    for architecture in (EquilibriumNetwork, ConvolutionStack, MarkovLossNetwork, MarkovChainNetwork)
}
ARCHITECTURES = NETWORKS | {Ensemble.name: Ensemble}

__all__ = ["ARCHITECTURES", "NETWORKS", "Architecture", "EncoderSpec", "Ensemble"]
