"""The command line. It parses and dispatches, and imports TensorFlow only after the input is validated."""

import contextlib
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tfmarkov.cli.parser import parse_arguments
from tfmarkov.errors import DivergedError, InputError, TfmarkovWarning

EXIT_SYSTEM_ERROR = 1
EXIT_INPUT_ERROR = 2
EXIT_INTERRUPTED = 130

# The module that defines `run_<command>`. Only the one that is needed is imported.
COMMAND_MODULES = {
    **dict.fromkeys(("train", "tune", "depth"), "training_commands"),
    **dict.fromkeys(("predict", "embed", "explain"), "inference_commands"),
    "inspect": "data_commands",
    "serve": "serving_commands",
}

# TensorFlow's messages for a failed allocation in a kernel, in XLA, and in a copy to the device.
ALLOCATION_ERROR_PATTERN = re.compile(
    "OOM when allocating|failed to allocate memory|out of memory|Dst tensor is not initialized", re.IGNORECASE
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv[1:]`, and return the exit status."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or a server would reserve the whole GPU
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        command, options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        module = importlib.import_module(f"tfmarkov.cli.{COMMAND_MODULES[command]}")
        with _print_own_warnings(), _translate_allocation_errors():
            getattr(module, f"run_{command}")(options)
        sys.stdout.flush()  # a write error would otherwise be raised while the interpreter exits
    except BrokenPipeError:  # as when the output is piped to `head`
        _discard_unwritable_output()
    except (InputError, DivergedError) as error:
        print(f"tfmarkov: {error}", file=sys.stderr)
        return EXIT_INPUT_ERROR
    except (OSError, MemoryError) as error:
        print(f"tfmarkov: system error: {str(error) or 'out of memory'}", file=sys.stderr)
        _discard_unwritable_output()
        return EXIT_SYSTEM_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


@contextlib.contextmanager
def _print_own_warnings() -> Iterator[None]:
    """Print each `TfmarkovWarning` as one line. Other warnings are shown as Python shows them."""
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, TfmarkovWarning):
            print(f"tfmarkov: warning: {message}", file=sys.stderr)
        else:
            show_other_warning(message, category, *args, **kwargs)

    with warnings.catch_warnings(action="always", category=TfmarkovWarning):
        warnings.showwarning = show_warning
        yield


@contextlib.contextmanager
def _translate_allocation_errors() -> Iterator[None]:
    """Convert TensorFlow's errors for a failed allocation to a `MemoryError` that names the device."""
    try:
        yield
    except Exception as error:
        tf = sys.modules.get("tensorflow")
        if not (
            tf and isinstance(error, tf.errors.OpError) and ALLOCATION_ERROR_PATTERN.search(error.message)
        ):
            raise
        from tfmarkov.ops import devices

        if not devices.is_gpu_selected() or "allocator cpu" in error.message:
            raise MemoryError from error
        raise MemoryError(
            f"out of memory on the {devices.get_device_name()}. Free some, train a smaller model (--width, "
            "--fanout), or select the CPU with CUDA_VISIBLE_DEVICES=-1."
        ) from error


def _discard_unwritable_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "w") as null_file:
            os.dup2(null_file.fileno(), sys.stdout.fileno())
