"""A model's settings as a Keras Tuner search space."""

import contextlib
from collections import Counter
from collections.abc import Mapping

import keras
import keras_tuner

from tfmarkov.config import Dimension, SettingSpec, SettingValues
from tfmarkov.constraints import Scalar
from tfmarkov.data import Graph
from tfmarkov.errors import DivergedError
from tfmarkov.models import MODEL_CLASSES, GraphModel
from tfmarkov.selection.candidates import warn_about_ignored
from tfmarkov.selection.search_space import Ranges, build_search_space
from tfmarkov.selection.validation import cross_validate
from tfmarkov.settings import SETTING_SPECS, Settings, resolve_settings, validate_overrides
from tfmarkov.tasks.node_task import NUM_FOLDS
from tfmarkov.training.callbacks import restore_weights
from tfmarkov.training.trainer import Trainer


class HyperModel(keras_tuner.HyperModel):
    """The models of a graph, for any Keras Tuner. Pass `objective=hypermodel.objective`, and call `search()`.

    Args:
        graph: A `Graph`. It needs labels, unless `task="link"`.
        space: Ranges that replace the default ones, as a dict or the path of a TOML file.
        **fixed: The settings that are not searched.

    Attributes:
        objective: The `keras_tuner.Objective` of the validation metric.
        graph: The graph, as the task prepared it.

    Raises:
        InputError: If a setting or a range is invalid, or all settings are fixed.
    """

    def __init__(self, graph: Graph, space: Ranges = None, **fixed: object) -> None:
        super().__init__()
        task = resolve_settings(graph, fixed).task
        self.explicit_names = set(validate_overrides(fixed))
        self.fixed: SettingValues = validate_overrides(fixed) | {"task": task.name}
        self.task = task
        self.set_graph(task.prepare_graph(graph))
        self.metric = task.get_metric()
        self.objective = keras_tuner.Objective(
            f"val_{self.metric.name}", "max" if self.metric.greater_is_better else "min"
        )
        self.space = build_search_space(self.graph, space, self.fixed)
        self._execution_counts: Counter[tuple[tuple[str, Scalar], ...]] = Counter()

    def set_graph(self, graph: Graph) -> None:
        """Make the trials run on `graph`, which the task has prepared."""
        self.graph = graph
        self.trainer = Trainer(self.task.make_dataset(graph))

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> SettingValues:
        """Add the space to `hp`, and return the values of its active dimensions."""
        values: SettingValues = {}
        for dimension in self.space.dimensions:
            with contextlib.ExitStack() as conditions:
                if "markov" in values:
                    conditions.enter_context(
                        hp.conditional_scope("markov", self.space.architectures[dimension.name])
                    )
                if dimension.condition is not None and dimension.condition[0] not in self.fixed:
                    parent, parent_value = dimension.condition
                    conditions.enter_context(hp.conditional_scope(parent, [parent_value]))
                value = declare_dimension(hp, dimension, SETTING_SPECS)
            if value is not None:
                values[dimension.name] = SETTING_SPECS[dimension.name].constraint.dtype(value)
        return values

    def resolve_trial_settings(self, values: SettingValues) -> Settings:
        """Return the settings of the trial whose searched settings are `values`."""
        return resolve_settings(self.graph, values | self.fixed, self.explicit_names)

    def warn_about_unused(self) -> set[str]:
        """Warn about the fixed settings that no architecture in the space has, and return their names."""
        candidates = [
            self.resolve_trial_settings({"markov": name}) for name in self.space.architectures["markov"]
        ]
        # Whether any other setting has an effect depends on the values of a trial.
        return warn_about_ignored(
            candidates, {name for settings in candidates for name in settings.to_dict()}
        )

    def build(self, hp: keras_tuner.HyperParameters) -> GraphModel:
        """Return a compiled model for `hp`. Each execution of a trial gets its own seed."""
        values = self.declare_hyperparameters(hp)
        settings = self.resolve_trial_settings(values)
        # Cross-validation uses one seed per fold.
        seed = settings.training.seed + NUM_FOLDS * self._execution_counts[tuple(values.items())]
        model = MODEL_CLASSES[settings.task.name](self.graph, settings=settings.replace(seed=seed))
        model.compile()
        return model

    def fit(
        self, hp: keras_tuner.HyperParameters, model: GraphModel, *args: object, **kwargs: object
    ) -> keras.callbacks.History | dict[str, float]:
        """Train `model`.

        With data, this is `model.fit`. Without, it validates on the graph's own splits, and the callbacks
        see the whole trial as one epoch.
        """
        self._execution_counts[tuple(self.declare_hyperparameters(hp).items())] += 1
        if args or "x" in kwargs:
            return model.fit(*args, **kwargs)  # type: ignore[arg-type]
        settings = model.settings.replace(epochs=kwargs.get("epochs", model.settings.training.epochs))
        try:
            score, weights = cross_validate(self.trainer, settings, "trial")
        except DivergedError as error:
            raise keras_tuner.errors.FailedTrialError(str(error)) from error
        restore_weights(model, weights)
        logs = {self.objective.name: score}
        callbacks = keras.callbacks.CallbackList(kwargs.get("callbacks"), model=model, epochs=1, steps=1)
        callbacks.on_train_begin()
        callbacks.on_epoch_begin(0)
        callbacks.on_epoch_end(0, logs)
        callbacks.on_train_end(logs)
        return logs


def declare_dimension(
    hp: keras_tuner.HyperParameters, dimension: Dimension, specs: Mapping[str, SettingSpec]
) -> Scalar | None:
    """Add `dimension`, one of the settings in `specs`, to `hp`. Return its value, or `None` if inactive."""
    if dimension.values:
        return hp.Choice(dimension.name, list(dimension.values))
    declare = hp.Int if specs[dimension.name].constraint.dtype is int else hp.Float
    return declare(
        dimension.name, dimension.low, dimension.high, sampling="log" if dimension.log else "linear"
    )
