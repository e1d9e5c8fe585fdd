"""The traced training and evaluation steps of a model that holds its graph."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.function_cache import pack_tensors
from tfmarkov.models.base import KerasGraphModel
from tfmarkov.models.step_compilation import bind_repeated_step, may_compile_steps
from tfmarkov.models.step_results import Logs, StepResult, compute_logs, make_step_result
from tfmarkov.sampling.graph_tensors import convert_arrays
from tfmarkov.sampling.pipeline import BatchPipeline, ExampleArrays
from tfmarkov.tasks.heads.base import StepData

# The key under which a step returns `(y, y_pred)`, from which the task's metric is computed on the host.
STEP_OUTPUTS_KEY = "step_outputs"


class Execution(NamedTuple):
    """The steps from `first_step` to `last_step`, between which no callback runs."""

    first_step: int
    last_step: int
    run: Callable[[], list[StepResult]]


def build_metrics(model: KerasGraphModel, y: np.ndarray) -> None:
    """Build the compiled metrics. Keras builds them on first use, too late for a traced reset."""
    with model.distribute_strategy.scope():
        model.compute_metrics(None, tf.constant(y[:1]), tf.zeros(model.compute_output_shape((1,))))
    model.reset_metrics()


def make_test_function(
    model: KerasGraphModel, examples: ExampleArrays, is_repeated: bool
) -> Callable[[], Logs]:
    """Return a function that evaluates `examples` in one step. Each replica evaluates all of them."""

    def run_test_step(data: StepData) -> StepResult:
        model.reset_metrics()
        outputs = _run_on_replicas(model, model.test_step, data)
        return make_step_result(model, outputs[:1])

    build_metrics(model, examples.y)
    bind_step = functools.partial(bind_repeated_step, model) if is_repeated else model.functions.bind_data
    run_step = bind_step("test", run_test_step, _prepare_step_data(model, examples, is_repeated))
    return lambda: compute_logs(model, [run_step()])


def make_full_batch_epoch(model: KerasGraphModel, examples: ExampleArrays, num_steps: int) -> list[Execution]:
    """Return the executions of an epoch of `num_steps` steps, each on all of `examples`."""

    def run_train_steps(count: int, resets_metrics: bool, data: StepData) -> StepResult:
        if resets_metrics:
            model.reset_metrics()

        def run_loop_body(step: tf.Tensor) -> tuple[tf.Tensor]:
            model.train_step(data)
            return (step + 1,)

        if count > 1:
            tf.while_loop(lambda step: step < count - 1, run_loop_body, (0,), parallel_iterations=1)
        outputs = _run_on_replicas(model, model.train_step, data)
        return make_step_result(model, outputs)

    data = _prepare_step_data(model, examples, is_repeated=True)

    @functools.cache
    def bind_steps(count: int, resets_metrics: bool) -> Callable[[], list[StepResult]]:
        if count > 1 and may_compile_steps(model):  # in a compiled loop, `depth` would not be a constant
            steps = [bind_steps(1, resets_metrics), *[bind_steps(1, False)] * (count - 1)]
            return lambda: [run_step() for run_step in steps][-1]
        function = functools.partial(run_train_steps, count, resets_metrics)
        run_steps = bind_repeated_step(model, ("train", count, resets_metrics), function, data)
        return lambda: [run_steps()]

    return [
        Execution(steps[0], steps[-1], bind_steps(len(steps), steps[0] == 0))
        for steps in _group_steps(model, num_steps)
    ]


class MiniBatchSteps:
    """Takes training steps on the batches that `get_batch` returns for the optimizer's step numbers."""

    def __init__(self, model: KerasGraphModel, get_batch: Callable[[int], ExampleArrays]) -> None:
        self.model = model
        self.pipeline = BatchPipeline(get_batch, model.head.make_mini_batch, model.settings.training.seed)
        element = self.pipeline.element

        def run_train_step(iterator: tf.data.Iterator) -> StepResult:
            outputs = _run_on_replicas(
                model, lambda tensors: model.train_step(pack_tensors(element, tensors)), next(iterator)
            )
            return make_step_result(model, outputs)

        self._run_train_step = model.functions.get_iterator_function("train", run_train_step, element)
        self._reset_metrics = model.functions.bind_data("reset", lambda _: model.reset_metrics(), ())
        self._iterator: tf.data.Iterator | None = None

    def iterate_epoch(self, num_steps: int) -> Iterator[Execution]:
        """Yield the executions of the next epoch."""
        if self._iterator is None:  # created late, because a callback may restore the step number
            first_step = int(self.model.optimizer.iterations.numpy())
            self._iterator = self.pipeline.make_iterator(self.model.distribute_strategy, first_step)
        self._reset_metrics()
        for steps in _group_steps(self.model, num_steps):
            yield Execution(steps[0], steps[-1], functools.partial(self._run_train_steps, len(steps)))

    def _run_train_steps(self, count: int) -> list[StepResult]:
        return [self._run_train_step(self._iterator) for _ in range(count)]


def _group_steps(model: KerasGraphModel, num_steps: int) -> Iterator[tuple[int, ...]]:
    return itertools.batched(range(num_steps), model.steps_per_execution, strict=False)


def _prepare_step_data(model: KerasGraphModel, examples: ExampleArrays, is_repeated: bool) -> StepData:
    y, sample_weight = convert_arrays((examples.y, examples.sample_weight))
    return model.head.prepare_inputs(examples.x, is_repeated), y, sample_weight


def _run_on_replicas[Data](
    model: KerasGraphModel, step: Callable[[Data], dict[str, tf.Tensor]], data: Data
) -> list[tuple[tf.Tensor, tf.Tensor]]:
    strategy = model.distribute_strategy
    outputs = strategy.run(lambda replica_data: step(replica_data).get(STEP_OUTPUTS_KEY), (data,))
    return [] if outputs is None else list(strategy.experimental_local_results(outputs))
