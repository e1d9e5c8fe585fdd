"""Keras 3 layers on graphs. Call them as `layer([x, a])`, or `layer([x, a, i])` on a disjoint batch."""

from tfmarkov.layers.datasets import make_dataset
from tfmarkov.layers.featureless_conv import FeaturelessConv
from tfmarkov.layers.gcn_conv import GCNConv
from tfmarkov.layers.markov_chain import MarkovChain
from tfmarkov.layers.markov_equilibrium import MarkovEquilibrium
from tfmarkov.layers.markov_loss import MarkovLoss
from tfmarkov.layers.positive_relu import PositiveReLU
from tfmarkov.layers.rgcn_conv import RGCNConv

__all__ = [
    "FeaturelessConv",
    "GCNConv",
    "MarkovChain",
    "MarkovEquilibrium",
    "MarkovLoss",
    "PositiveReLU",
    "RGCNConv",
    "make_dataset",
]
