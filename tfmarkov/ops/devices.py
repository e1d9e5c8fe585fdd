"""Every choice that depends on the device: the sparse kernel, and the precision of the solver's products.

A choice is stored in the structure or the dtypes of prepared tensors, so trace caches key on it. Each
kernel is correct on each device that supports it, so a structure can be used on another device.
"""

import enum
import functools
import math

import tensorflow as tf

# Measured on a CPU: the COO kernel is faster for narrow products with small or very sparse matrices, and
# ten times slower from 32 columns on.
_MIN_CSR_WIDTH = 32
_MIN_CSR_ENTRIES = 40_000
_MIN_CSR_ENTRIES_PER_ROW = 8


class SparseKernel(enum.Enum):
    """An implementation of the product of a sparse and a dense matrix."""

    COO = enum.auto()  # `SparseTensorDenseMatMul`, on unsorted entries
    CSR = enum.auto()  # `SparseMatrixMatMul`, on sorted entries
    SEGMENT_SUM = enum.auto()  # a gather and a segment sum, on unsorted entries


def is_gpu_selected() -> bool:
    """Return whether new ops are placed on a GPU: one is visible, and no device scope selects the CPU."""
    if not tf.config.get_visible_devices("GPU"):
        return False
    return "CPU" not in tf.identity(0.0).device


def get_device_name() -> str:
    """Return `"CPU"`, or `"GPU"` and the model of the first visible GPU, as in `"GPU (NVIDIA H100)"`."""
    if not is_gpu_selected():
        return "CPU"
    details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
    return f"GPU ({details['device_name']})" if "device_name" in details else "GPU"


def get_gpu_memory_limit() -> float:
    """Return the bytes that TensorFlow may allocate on each GPU, or infinity if ops are placed on the CPU."""
    return _read_gpu_memory_limit() if is_gpu_selected() else math.inf


def select_sparse_kernel(entry_count: int, longest_side: int, width: int) -> SparseKernel:
    """Select the kernel for a sparse matrix on the current device.

    Args:
        entry_count: Number of stored entries, or 0 if it is unknown at trace time.
        longest_side: The larger dimension of the matrix, or 0 if it is unknown at trace time.
        width: Number of columns of the dense operand.

    Returns:
        The kernel.
    """
    if is_gpu_selected():
        # On a GPU, the COO kernel is refused under op determinism and above 2^31 entries times columns.
        return SparseKernel.SEGMENT_SUM
    # A matrix of unknown size would be sorted in each call, which does not pay for a narrow product.
    min_entry_count = max(_MIN_CSR_ENTRIES, _MIN_CSR_ENTRIES_PER_ROW * longest_side)
    if width < _MIN_CSR_WIDTH and entry_count < min_entry_count:
        return SparseKernel.COO
    return SparseKernel.CSR


def promote_solver_kernels(kernels: tf.Tensor | None) -> tf.Tensor | None:
    """Return the dense kernels of a fixed-point iteration in the dtype in which to multiply by them.

    That is float64 on a GPU, where a float32 product rounds its operands to TF32's 10 mantissa bits. The
    rounding can keep the residual above a tight tolerance, and TensorFlow can disable it only globally.
    """
    if kernels is None or not is_gpu_selected():
        return kernels
    return tf.cast(kernels, tf.float64)


@functools.cache
def _read_gpu_memory_limit() -> float:
    with tf.compat.v1.Session(graph=tf.Graph()) as session:  # `tf.config` does not expose the limit
        limits = [
            device.memory_limit_bytes for device in session.list_devices() if device.device_type == "GPU"
        ]
    return min(filter(None, limits), default=math.inf)
