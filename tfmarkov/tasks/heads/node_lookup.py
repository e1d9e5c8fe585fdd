"""The part of a node task's SavedModel that returns precomputed predictions, by id and by index."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.data import Graph
from tfmarkov.data.names import get_key_columns, match_labeled_types
from tfmarkov.data.times import format_times
from tfmarkov.ops.indexing import count_rows
from tfmarkov.tasks.heads.serving_ops import assert_all, make_constant_variable, make_index_table


class NodeLookupModule(tf.Module):
    """Holds the predictions for the nodes of `graph`.

    Args:
        graph: The training graph, or one example for each entity of a database.
        predictions: The predictions for all its nodes.
        missing_prediction: The prediction for an id that is unknown or of a node type without labels.
        model_variables: The variables that the signatures read.
        format_outputs: Maps predictions and the class names to the named outputs.
    """

    def __init__(
        self,
        graph: Graph,
        predictions: np.ndarray,
        missing_prediction: float,
        model_variables: Sequence[keras.Variable],
        format_outputs: Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]],
    ) -> None:
        super().__init__()
        self.graph = graph
        self.format_outputs = format_outputs
        self.model_variables = [variable.value for variable in model_variables]
        # Row i + 1 belongs to node i. Row 0 is for the index -1 of an unknown id.
        missing_row = np.full_like(predictions[:1], missing_prediction)
        self.predictions = make_constant_variable(np.concatenate([missing_row, predictions]))
        self.has_prediction = make_constant_variable(np.append(False, match_labeled_types(graph, graph)))
        self.classes = make_constant_variable(list(graph.classes), tf.string)
        self.node_table = make_index_table(graph.ids)
        times = get_key_columns(graph, np.arange(graph.num_nodes)).get("time")
        self.times = None if times is None else make_constant_variable(["", *format_times(times)], tf.string)

    def get_signatures(self) -> dict[str, Callable[..., object]]:
        """Return the signatures by name."""
        return {"serving_default": self.look_up_ids, "serve": self.serve}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "node_id")], autograph=False)
    def look_up_ids(self, node_id: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return the stored predictions of the nodes `node_id`."""
        rows = self.node_table.lookup(node_id) + 1
        is_known = tf.gather(self.has_prediction, rows)
        outputs = self.format_outputs(
            tf.gather(self.predictions, rows * tf.cast(is_known, tf.int64)), self.classes
        )
        if self.times is not None:
            outputs["time"] = tf.gather(self.times, rows)
        for name, values in outputs.items():
            if values.dtype == tf.string:
                outputs[name] = tf.where(is_known, values, "")
        return outputs | {"known": is_known}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64, "nodes")], autograph=False)
    def serve(self, nodes: tf.Tensor) -> tf.Tensor:
        """Return the stored predictions of the node indices `nodes`. Keras gives its endpoint this name."""
        is_in_range = (nodes >= 0) & (nodes < count_rows(self.predictions) - 1)
        with tf.control_dependencies([assert_all(is_in_range, "A node index is out of range.")]):
            return tf.gather(self.predictions, nodes + 1)
