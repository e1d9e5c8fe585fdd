"""Answers a request for new nodes: checks its ids, encodes its values and calls the SavedModel."""

from collections import Counter
from collections.abc import Callable
from itertools import compress

import numpy as np
import orjson

from tfmarkov.errors import InputError
from tfmarkov.serving.json_body import JsonObject
from tfmarkov.serving.new_nodes.features import FeatureEncoder
from tfmarkov.serving.new_nodes.literals import add_literals, is_literal
from tfmarkov.serving.new_nodes.request import NewEdge, NewNode, parse_request
from tfmarkov.serving.signatures import Signature, Tensors
from tfmarkov.serving.tensors import decode_strings
from tfmarkov.tasks.heads.input_schema import InputSchema

MAX_NEW_NODES = 10_000  # bounds the size of the dense features


class NewNodePredictor:
    """Predicts for new nodes with one SavedModel.

    Args:
        schema: the columns and relations of the training graph.
        signature: the signature `predict_nodes`.
        call_signature: maps a signature's name and inputs to its outputs.
        contains_ids: returns whether the training graph has each of the given ids.
    """

    def __init__(
        self,
        schema: InputSchema,
        signature: Signature,
        call_signature: Callable[[str, Tensors], Tensors],
        contains_ids: Callable[[list[str]], np.ndarray],
    ) -> None:
        self._schema = schema
        self._signature = signature
        self._run_signature = call_signature
        self._contains_ids = contains_ids
        self._feature_encoder = FeatureEncoder(schema)
        self._column_names = [*self._feature_encoder.column_names, *schema.literal_suffixes]

    def predict_nodes(self, body: bytes | bytearray) -> bytes:
        """Returns the response body for the request `body`, or raises `InputError`."""
        nodes, edges = parse_request(body, self._schema, self._column_names)
        node_ids = [node.node_id for node in nodes]
        self._check_node_ids(node_ids)
        if self._schema.is_rdf:
            nodes, edges = add_literals(nodes, edges, self._schema.literal_suffixes)
        nodes += self._find_new_literals(edges, set(node_ids))
        if len(nodes) > MAX_NEW_NODES:
            raise InputError(f"A request may add at most {MAX_NEW_NODES} nodes; received {len(nodes)}.")
        outputs = self._run_signature(self._signature.name, self._build_inputs(nodes, edges))
        return orjson.dumps(
            {"predictions": self._format_rows(node_ids, outputs)}, option=orjson.OPT_SERIALIZE_NUMPY
        )

    def _check_node_ids(self, node_ids: list[str]) -> None:
        node_id, count = Counter(node_ids).most_common(1)[0]
        if count > 1:
            raise InputError(f"nodes has the id {node_id!r} more than once.")
        if existing_ids := list(compress(node_ids, self._contains_ids(node_ids))):
            raise InputError(
                f"The id {existing_ids[0]!r} already exists in the training graph. "
                "Give a new id, or look up its prediction with :predict."
            )

    def _find_new_literals(self, edges: list[NewEdge], new_ids: set[str]) -> list[NewNode]:
        """Returns the literals that the training graph lacks. Any other unknown id raises `InputError`."""
        endpoints = dict.fromkeys(node_id for edge in edges for node_id in (edge.source, edge.target))
        neighbors = [node_id for node_id in endpoints if node_id not in new_ids]
        unknown_ids = list(compress(neighbors, ~self._contains_ids(neighbors)))
        for node_id in unknown_ids:
            if not (self._schema.is_rdf and is_literal(node_id)):
                raise InputError(
                    f"edges has the id {node_id!r}, which is neither in the training graph nor in nodes."
                )
        for edge in edges:
            if new_ids.isdisjoint((edge.source, edge.target)):
                raise InputError(
                    f"The edge from {edge.source!r} to {edge.target!r} must have an endpoint in nodes."
                )
        return [NewNode(node_id, {}) for node_id in unknown_ids]

    def _build_inputs(self, nodes: list[NewNode], edges: list[NewEdge]) -> Tensors:
        specs = self._signature.inputs
        inputs = {"node_id": np.array([node.node_id for node in nodes], object)}
        for name in specs.keys() & {"source", "target", "relation", "weight"}:
            inputs[name] = np.array([getattr(edge, name) for edge in edges], specs[name].dtype)
        if "features" in specs:
            inputs["features"] = self._feature_encoder.encode_nodes(nodes).astype(np.float32)
        return inputs

    def _format_rows(self, node_ids: list[str], outputs: Tensors) -> list[JsonObject]:
        """Returns a row for each of `node_ids`. The later rows of `outputs` are those of new literals."""
        columns: dict[str, list] = {"id": node_ids}
        for name, array in outputs.items():
            array = array[: len(node_ids)]
            if name == "probabilities":
                columns[name] = [dict(zip(self._schema.classes, row, strict=True)) for row in array]
            else:
                columns[name] = decode_strings(array) if array.dtype == object else list(array)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
