"""The members of an ensemble that read `GraphColumns`: linear models, trees, and propagated residuals.

Each is a JSON spec and named arrays. The spec's `blocks` list each block's `path`, its number of columns
`size`, and whether it `reads_labels`. The array `columns` holds the columns of all blocks.
"""

from collections.abc import Iterator

import tensorflow as tf

from tfmarkov.architectures.encoders.graph_columns import Arrays, GraphColumns
from tfmarkov.files import JSONObject
from tfmarkov.ops.forest import ForestTensors, evaluate_forest, evaluate_forest_with_slopes
from tfmarkov.ops.paths import propagate_along


def compute_linear_logits(
    spec: JSONObject, arrays: Arrays, graph: GraphColumns, labels: tf.Tensor, inference_only: bool
) -> tf.Tensor:
    """Return the product of the blocks and `kernel`. Base columns are multiplied before they are averaged."""
    terms = []
    for block, rows, x in _iterate_blocks(spec, arrays, graph, labels, inference_only):
        product = tf.matmul(x, arrays["kernel"][rows])
        path = () if block["reads_labels"] else block["path"]
        terms.append(propagate_along(graph.matrices, path, product, inference_only=inference_only))
    return tf.add_n(terms)


def compute_tree_logits(
    spec: JSONObject,
    arrays: Arrays,
    graph: GraphColumns,
    labels: tf.Tensor,
    inference_only: bool,
    nodes: tf.Tensor | None = None,
) -> tf.Tensor:
    """Return the output of the forest for `nodes`, by default for all."""
    blocks = []
    for block, _, x in _iterate_blocks(spec, arrays, graph, labels, inference_only):
        path = () if block["reads_labels"] else block["path"]
        x = propagate_along(graph.matrices, path, x, inference_only=inference_only)
        blocks.append(x if nodes is None else tf.gather(x, nodes))
    forest = ForestTensors._make(arrays[name] for name in ForestTensors._fields)
    x = tf.concat(blocks, axis=1)
    if inference_only:
        return evaluate_forest(forest, x, labels.shape[1])
    return evaluate_forest_with_slopes(forest, x, arrays["column_deviations"], labels.shape[1])


def compute_corrections(
    spec: JSONObject, arrays: Arrays, graph: GraphColumns, inference_only: bool
) -> tf.Tensor:
    """Return the sum of the labeled nodes' weighted `residuals`, one matrix per block, along the paths."""
    return tf.add_n(
        [
            propagate_along(
                graph.matrices,
                block["path"],
                graph.scatter_labeled(arrays["residuals"][index]),
                inference_only=inference_only,
            )
            for index, block in enumerate(spec["blocks"])
        ]
    )


def _iterate_blocks(
    spec: JSONObject, arrays: Arrays, graph: GraphColumns, labels: tf.Tensor, inference_only: bool
) -> Iterator[tuple[JSONObject, slice, tf.Tensor]]:
    """Yield each block, its range in `columns`, and its averaged labels or its base columns as they are."""
    # A selection reads all entries of the graph, so the blocks share one. Those of labels come last.
    base_count = sum(block["size"] for block in spec["blocks"] if not block["reads_labels"])
    if base_count:
        distinct_columns, positions = tf.unique(arrays["columns"][:base_count], tf.int64)
        base_columns = graph.select_columns(distinct_columns)
    start = 0
    for block in spec["blocks"]:
        rows = slice(start, start + block["size"])
        start = rows.stop
        if block["reads_labels"]:
            x = graph.compute_label_block(block["path"], labels, inference_only)
            yield block, rows, tf.gather(x, arrays["columns"][rows], axis=1)
        else:
            x = tf.gather(base_columns, positions[rows], axis=1)
            yield block, rows, tf.ensure_shape(x, [None, block["size"]])
