"""The encoder of `Ensemble`: a weighted mean of the predictions of networks, linear models and trees."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import cast, override

import keras
import tensorflow as tf

from tfmarkov.architectures import NETWORKS
from tfmarkov.architectures.base import EncoderSpec
from tfmarkov.architectures.encoders import table_models
from tfmarkov.architectures.encoders.base import Encoder
from tfmarkov.architectures.encoders.batch import EncoderOutput, GraphBatch, InputRows, Mode
from tfmarkov.architectures.encoders.components import list_layers
from tfmarkov.architectures.encoders.graph_columns import Arrays, ColumnLayout, GraphColumns, prepare_columns
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.architectures.ensemble import MIN_CORRECTED_SHARE, Ensemble
from tfmarkov.data.schema import GraphSchema
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.layers.base import Layer
from tfmarkov.learners.activations import MIN_PROBABILITY
from tfmarkov.sampling.graph_tensors import GraphTensors


class Member(Layer):
    """The arrays of one part of an ensemble, as weights, and its network if it is one.

    Args:
        spec: Has `kind`, the `shapes` and dtypes of the arrays, and the entries that the kind needs.
        schema: The schema of the ensemble's graph.
        name: The prefix of the keys of the weights.
    """

    def __init__(self, spec: JSONObject, schema: GraphSchema, name: str) -> None:
        super().__init__(dtype="float32", name=name)
        for array_name, (shape, dtype) in spec["shapes"].items():
            self.add_weight(
                name=array_name, shape=tuple(shape), dtype=dtype, initializer="zeros", trainable=False
            )
        self.network: NetworkEncoder | None = None
        if spec["kind"] == "network":
            architecture = NETWORKS[spec["settings"]["markov"]].from_dict(spec["settings"])
            network_schema = dataclasses.replace(schema, num_embeddings=spec["num_embeddings"], members=())
            encoder = architecture.build_encoder(network_schema, EncoderSpec(**spec["encoder_spec"]))
            self.network = cast(NetworkEncoder, encoder)
            for layer in list_layers(encoder):
                layer.name = f"{name}_{layer.name}"
        self.built = True

    def read_arrays(self) -> Arrays:
        """Return the member's own weights as tensors."""
        return {name: tf.convert_to_tensor(variable) for name, variable in self.own_variables.items()}


class EnsembleEncoder(Encoder[Ensemble]):
    """Returns the logits of the weighted mean of its members' calibrated predictions, plus a correction.

    `schema.members` lists the specs. The first has the kind `"columns"`, and holds what `prepare_columns`
    needs and the centered `labels`. Each `"network"`, `"linear"` or `"trees"` member has a `weight`, and a
    `scale` and a `bias` for its logits. A `"residuals"` member adds to the mean.
    """

    def __init__(self, config: Ensemble, schema: GraphSchema, spec: EncoderSpec) -> None:
        if not schema.members:
            raise InputError(
                f"The members of `markov={config.name!r}` are selected by `tfmarkov.train`. Call it, or "
                "leave `markov` out to create one network."
            )
        super().__init__(config)
        self.schema = schema
        self.activation_name = spec.activation
        self.members = [Member(item, schema, f"member_{index}") for index, item in enumerate(schema.members)]
        self.built = True

    @override
    def get_database_fanout(self, fanout: int) -> int:
        """Return the fanout that all networks share, or 0 if there is none."""
        return next((spec["settings"]["fanout"] for spec in self.schema.members if "settings" in spec), 0)

    @override
    def prepare_batch(
        self,
        graph: GraphTensors,
        nodes: tf.Tensor | None = None,
        *,
        chunked: bool = False,
        constant_degrees: bool = False,
        **kwargs: object,
    ) -> GraphBatch:
        specs = self.schema.members
        paths = [block["path"] for spec in specs for block in spec.get("blocks", ())]
        table = graph.remove_database_rows()
        columns = None
        if paths:
            layout = ColumnLayout(**specs[0]["layout"])
            columns = prepare_columns(table, layout, self.members[0].read_arrays(), paths, constant_degrees)
        can_chunk = tf.executing_eagerly() and not constant_degrees and graph.row_features is None
        batches = [
            None
            if member.network is None
            else member.network.prepare_batch(
                graph,
                chunked=can_chunk and bool(spec["settings"]["fanout"]),
                constant_degrees=constant_degrees,
            )
            for member, spec in zip(self.members[1:], specs[1:], strict=True)
        ]
        nodes = tf.range(table.edges.num_targets) if nodes is None else nodes
        return GraphBatch(nodes, nodes, InputRows(), None, (), member_inputs=(columns, *batches))

    @override
    def encode_batch(self, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        columns = cast(GraphColumns, batch.member_inputs[0])
        labels = self.members[0].read_arrays()["labels"]
        terms, states, flags = [], [], []
        correction = None
        for index, (member, spec) in enumerate(zip(self.members, self.schema.members, strict=True)):
            arrays = member.read_arrays()
            if spec["kind"] == "residuals":
                correction = table_models.compute_corrections(spec, arrays, columns, mode.inference_only)
            if "weight" not in arrays:
                continue
            if member.network is not None:
                encoded = member.network.encode_batch(cast(GraphBatch, batch.member_inputs[index]), mode)
                logits = encoded.outputs
                states.append(encoded.states)
                flags += [] if encoded.converged is None else [encoded.converged]
            elif spec["kind"] == "trees":
                logits = table_models.compute_tree_logits(spec, arrays, columns, labels, mode.inference_only)
            else:
                logits = table_models.compute_linear_logits(
                    spec, arrays, columns, labels, mode.inference_only
                )
            predictions = keras.activations.get(self.activation_name)(
                logits * arrays["scale"] + arrays["bias"]
            )
            terms.append(arrays["weight"] * predictions)
        outputs = self._compute_logits(tf.add_n(terms), correction)
        converged = tf.reduce_all(flags) if flags else None
        return EncoderOutput(tf.concat([*states, *terms], axis=1), outputs, converged)

    @override
    def compute_transition_matrices(self) -> list[tf.Tensor]:
        return [
            matrix for network in self._list_networks() for matrix in network.compute_transition_matrices()
        ]

    @override
    @contextlib.contextmanager
    def lift_iteration_limit(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for network in self._list_networks():
                stack.enter_context(network.lift_iteration_limit())
            yield

    def _list_networks(self) -> list[NetworkEncoder]:
        return [member.network for member in self.members if member.network is not None]

    def _compute_logits(self, mean: tf.Tensor, correction: tf.Tensor | None) -> tf.Tensor:
        """The counterpart of `Ensemble.add_correction`, followed by the inverse of the activation."""
        corrected = mean if correction is None else mean + correction
        if self.activation_name == "linear":
            return corrected
        logits = tf.math.log(tf.maximum(corrected, MIN_CORRECTED_SHARE * mean) + MIN_PROBABILITY)
        if self.activation_name == "sigmoid":
            logits -= tf.math.log(
                tf.maximum(1 - corrected, MIN_CORRECTED_SHARE * tf.abs(1 - mean)) + MIN_PROBABILITY
            )
        return logits
