"""Looks up the ops of a traced function in the kernel registry of the TensorFlow wheel."""

import functools

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

# These are lowered to other ops or run no computation.
STRUCTURAL_OPS = {
    "PartitionedCall",
    "StatefulPartitionedCall",
    "While",
    "StatelessWhile",
    "If",
    "StatelessIf",
    "Placeholder",
}
FLOAT_DTYPES = (tf.float16, tf.float32, tf.float64)
# TensorFlow keeps int32 tensors, which hold shapes, on the host.
DEVICE_DTYPES = (*FLOAT_DTYPES, tf.int64, tf.bool)

requires_gpu_kernels = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="this TensorFlow wheel has no GPU kernels"
)


def find_host_ops(function, dtypes=DEVICE_DTYPES):
    """Return the ops of the concrete `function` that have one of `dtypes` and cannot run on a GPU."""
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for called in graph.library.function for node in called.node_def)]
    types = {dtype.as_datatype_enum for dtype in dtypes}
    nodes = [node for node in nodes if any(value.type in types for value in node.attr.values())]
    assert nodes
    return {node.op for node in nodes if node.op not in STRUCTURAL_OPS and not _has_gpu_kernel(node)}


@functools.cache
def _list_gpu_kernels(op):
    """Return the kernels of `op` for a GPU, except those whose inputs and outputs are all in host memory."""
    definition = op_def_registry.get(op)
    arguments = {argument.name for argument in (*definition.input_arg, *definition.output_arg)}
    return [
        kernel
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type in ("GPU", "DEFAULT") and set(kernel.host_memory_arg) != arguments
    ]


def _has_gpu_kernel(node):
    if "T" in node.attr and node.attr["T"].type == tf.int32.as_datatype_enum:
        return True
    return any(
        all(
            node.attr[constraint.name].type in constraint.allowed_values.list.type
            for constraint in kernel.constraint
            if node.attr[constraint.name].type
        )
        for kernel in _list_gpu_kernels(node.op)
    )
