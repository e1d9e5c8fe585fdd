"""Reuse of traced models across the runs and trials of a job."""

import gc

import tensorflow as tf

from tfmarkov.data import Graph
from tfmarkov.models import MODEL_CLASSES, GraphModel
from tfmarkov.settings import Settings
from tfmarkov.settings.memory import fits_in_memory
from tfmarkov.training.distribution import get_local_strategy


class ModelCache:
    """The `capacity` most recently used models of `graph`. Settings with equal trace keys share one."""

    def __init__(
        self, graph: Graph, capacity: int = 4, strategy: tf.distribute.Strategy | None = None
    ) -> None:
        self.graph = graph
        self.capacity = capacity
        self.strategy = strategy
        self._models: dict[tuple[object, ...], GraphModel] = {}

    def get_initialized_model(self, settings: Settings) -> GraphModel:
        """Return a compiled, untrained model. It may be an earlier result, whose weights are then lost."""
        key = settings.get_trace_key()
        model = self._models.pop(key, None)
        if model is not None:
            model.reinitialize(settings)
        else:
            if not fits_in_memory(self.graph, settings, num_models=len(self._models) + 1):
                self._models.clear()
                gc.collect()
            with (self.strategy or get_local_strategy(bool(settings.training.fanout))).scope():
                model = MODEL_CLASSES[settings.task.name](self.graph, settings=settings)
                model.compile()
        self._models[key] = model
        if len(self._models) > self.capacity:
            del self._models[next(iter(self._models))]
            gc.collect()  # a model is part of reference cycles, which Python collects only rarely
        return model
