"""When XLA compiles a step that `fit` repeats on the same data."""

import time
import warnings
from collections.abc import Callable, Hashable

import keras
import tensorflow as tf

from tfmarkov.errors import TfmarkovWarning
from tfmarkov.models.base import KerasGraphModel
from tfmarkov.models.step_results import StepResult
from tfmarkov.ops import devices
from tfmarkov.tasks.heads.base import StepData

# Compiling takes seconds for each shape of the data, which is longer than most fits of an ensemble take.
COMPILATION_DELAY_SECONDS = 10.0

type Step = Callable[[StepData], StepResult]


def is_xla_default() -> bool:
    """Return whether `jit_compile="auto"` allows XLA: as in Keras, on a GPU and without op determinism."""
    return devices.is_gpu_selected() and keras.Model(name="xla_probe").jit_compile


def may_compile_steps(model: KerasGraphModel) -> bool:
    """Return whether the `jit_compile` argument of `model.compile` allows XLA."""
    if model.is_distributed:
        return False
    return is_xla_default() if model.step_jit_compile == "auto" else bool(model.step_jit_compile)


def bind_repeated_step(
    model: KerasGraphModel, name: Hashable, step: Step, data: StepData
) -> Callable[[], StepResult]:
    """Return a callable that computes `step(data)`. `name` identifies `step` in the model's cache."""
    if not may_compile_steps(model):
        return model.functions.bind_data(name, step, data)
    if model.step_jit_compile == "auto":
        return _DelayedCompilation(model, name, step, data)
    return model.functions.compile_for_data(name, step, data)


class _DelayedCompilation:
    """Runs a step uncompiled for `COMPILATION_DELAY_SECONDS`, and from then on compiled, if XLA can."""

    def __init__(self, model: KerasGraphModel, name: Hashable, step: Step, data: StepData) -> None:
        self.model = model
        self.arguments = (name, step, data)
        self.run_step = model.functions.bind_data(*self.arguments)
        self.compilation_time: float | None = None
        self.is_compiled = False

    def __call__(self) -> StepResult:
        if self.compilation_time is None:
            self.compilation_time = time.monotonic() + COMPILATION_DELAY_SECONDS
        if self.is_compiled or not self.model.step_jit_compile or time.monotonic() < self.compilation_time:
            return self.run_step()
        run_compiled_step = self.model.functions.compile_for_data(*self.arguments)
        try:
            result = run_compiled_step()
        except tf.errors.OpError as error:  # an unsupported op, missing CUDA files, or too little memory
            warnings.warn(
                f"XLA cannot compile the step ({type(error).__name__}), so it runs uncompiled. "
                "`compile(jit_compile=True)` raises the error.",
                TfmarkovWarning,
                stacklevel=2,
            )
            self.model.step_jit_compile = False
            return self.run_step()
        self.run_step = run_compiled_step
        self.is_compiled = True
        return result
