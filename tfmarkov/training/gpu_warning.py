"""The warning that a machine has an NVIDIA card which TensorFlow cannot use."""

import functools
import os
import subprocess
import warnings

import tensorflow as tf

from tfmarkov.errors import TfmarkovWarning

QUERY_TIMEOUT_SECONDS = 10


@functools.cache
def warn_about_unusable_gpu() -> None:
    """Warn, once in a process, if the driver lists a card that is neither usable nor hidden by the user."""
    if tf.config.list_physical_devices("GPU") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    if names := _list_nvidia_cards():
        remedy = (
            "Install the CUDA libraries with the extra `tfmarkov[gpu]`; TF_CPP_MIN_LOG_LEVEL=0 shows why "
            "they do not load."
            if tf.test.is_built_with_cuda()
            else "This build of TensorFlow has no CUDA support; use one for Linux x86-64 or WSL2."
        )
        warnings.warn(
            f"TensorFlow cannot use this machine's {names[0]}, so the job runs on the CPU. {remedy} "
            "CUDA_VISIBLE_DEVICES=-1 selects the CPU without this warning.",
            TfmarkovWarning,
            stacklevel=2,
        )


def _list_nvidia_cards() -> list[str]:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        output = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, text=True, timeout=QUERY_TIMEOUT_SECONDS
        )
    except OSError, subprocess.SubprocessError:
        return []
    return output.strip().splitlines()
