"""The cross-validation of an ensemble's networks."""

import contextlib
from collections.abc import Sequence

import keras
import numpy as np

from tfmarkov.config import SettingValues
from tfmarkov.errors import DivergedError, InputError
from tfmarkov.learners.activations import invert_activation
from tfmarkov.models import GraphModel
from tfmarkov.selection.ensemble.budget import (
    TRACE_SECONDS,
    VALIDATION_SHARE,
    Budget,
    estimate_fit_seconds,
    get_max_network_examples,
)
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.settings import Settings, resolve_settings
from tfmarkov.settings.database import NETWORK_DEFAULTS
from tfmarkov.tasks.node_task import MIN_HOLDOUT_SIZE
from tfmarkov.training.callbacks import ProgressBar
from tfmarkov.training.trainer import FitHistory, Trainer

MAX_EPOCHS = 300
MAX_CROSS_VALIDATED_EPOCHS = 150
PATIENCE = 30
FIXED_EPOCHS = 100  # if a fold is too small to select an epoch
MAX_DATABASE_EPOCHS = 8  # an epoch has many steps
DATABASE_PATIENCE = 2
TRIAL_WEIGHT = 0.25  # a candidate is dropped if this weight makes the best one significantly worse
MAX_Z_SCORE = 1.0
MAX_OVERRUN_SECONDS = 40.0  # by which cross-validating the first network may exceed the budget


class NetworkFitter:
    """Fits the networks of one run.

    Args:
        trainer: The trainer.
        settings: The settings of the ensemble.
        folds: The folds.
        callbacks: Further callbacks of the first fit.

    Attributes:
        first_fit: The history of the first network's first fit, once there is one.
    """

    def __init__(
        self,
        trainer: Trainer,
        settings: Settings,
        folds: Folds,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        self.trainer = trainer
        self.folds = folds
        self.callbacks = callbacks
        self.budget = Budget(trainer)
        self.first_fit: FitHistory | None = None
        values = settings.to_dict()
        given_names = settings.architecture.delegated_settings & settings.explicit_names
        self.shared_values = {
            name: values[name] for name in ("task", "seed", "memory", "checkpoint_seconds", *given_names)
        }

    def limit_folds(self, overrides: SettingValues) -> None:
        """Make the folds score one fold only, if cross-validating the first network would take too long."""
        folds = self.folds
        if folds.is_chronological:  # one period would overrate the candidates that happen to suit it
            return
        with contextlib.suppress(InputError):  # a network that does not fit in memory is not fitted at all
            settings = self._resolve_settings(overrides)
            seconds = (folds.num_scored_folds + 1) * self._estimate_seconds(
                settings, settings.training.epochs
            )
            if len(folds.split_rows(0)[1]) >= MIN_HOLDOUT_SIZE and not self.budget.can_afford(
                seconds, MAX_OVERRUN_SECONDS
            ):
                folds.score_first_fold_only()

    def fit_candidate(
        self, name: str, overrides: SettingValues, best: Candidate, is_required: bool
    ) -> Candidate | None:
        """Cross-validate a network.

        Args:
            name: The candidate's name.
            overrides: The settings that replace the defaults.
            best: The best candidate so far. After each fold, a network that cannot improve it is dropped.
            is_required: Whether to exceed the budget, though not the deadline.

        Returns:
            The candidate, which lacks the other folds' predictions if it was dropped. `None` if it does
            not fit in the budget or in memory, or diverges.
        """
        folds = self.folds
        try:
            settings = self._resolve_settings(overrides)
        except InputError:
            return None
        epochs = settings.training.epochs
        first_seconds = TRACE_SECONDS + self._estimate_seconds(settings, (1 + VALIDATION_SHARE) * epochs)
        # With one scored fold, a fit that the deadline cuts short is still a valid candidate.
        is_partial_useful = folds.num_scored_folds == 1 and self.trainer.deadline.is_set
        needed = first_seconds + (folds.num_scored_folds - 1) * self._estimate_seconds(settings, epochs / 2)
        is_required &= not self.trainer.deadline.is_set
        if not (
            is_required
            or self.budget.can_afford(TRACE_SECONDS + first_seconds / 10 if is_partial_useful else needed)
        ):
            return None
        try:
            return self._cross_validate(name, settings, best, is_required)
        except DivergedError:
            return None

    def _cross_validate(self, name: str, settings: Settings, best: Candidate, is_required: bool) -> Candidate:
        folds, trainer = self.folds, self.trainer
        max_count = get_max_network_examples(folds.graph)
        training, validation = folds.split_rows(0)
        callbacks = [ProgressBar(name, settings.task.metric), *(() if self.first_fit else self.callbacks)]
        model = trainer.models.get_initialized_model(settings)
        monitored = validation if settings.training.patience or not self.first_fit else validation[:0]
        history = trainer.fit_weights(
            model,
            folds.take_examples(training[:max_count]),
            folds.take_examples(monitored),
            callbacks=callbacks,
        )
        self.first_fit = self.first_fit or history
        epoch_count = len(history.logs["loss"]) * (1 + VALIDATION_SHARE * bool(len(monitored)))
        self.budget.spent += TRACE_SECONDS + self._estimate_seconds(settings, epoch_count)
        logits = np.full(folds.targets.shape, np.nan)
        self._predict_rows(model, validation, logits)
        first_member = self._export_member(model)
        fit_seconds = self._estimate_seconds(settings, history.best_epoch)

        def fit_rows(rows: np.ndarray, seed_offset: int) -> GraphModel | None:
            """Train for the first fold's number of epochs. Return `None` if the fit is cut short."""
            if trainer.should_stop():
                return None
            model = trainer.models.get_initialized_model(settings.replace(seed=folds.seed + seed_offset))
            examples = folds.take_examples(rows[:max_count])
            fit = trainer.fit_weights(
                model, examples, examples.take_rows(rows[:0]), history.best_epoch, [ProgressBar(name, "")]
            )
            return model if fit.best_epoch == history.best_epoch else None

        def build_member() -> MemberData:
            can_refit = folds.num_scored_folds > 1 or self.budget.can_afford(fit_seconds)
            if not (folds.uses_validation and can_refit):
                return first_member
            self.budget.spent += fit_seconds
            try:
                model = fit_rows(folds.final_rows, 0)
            except DivergedError:
                return first_member
            return first_member if model is None else self._export_member(model)

        def make_candidate() -> Candidate:
            return Candidate.from_logits(
                name, folds, logits, build_member, bool(settings.to_dict()["label_inputs"])
            )

        candidate = make_candidate()
        remaining_seconds = (folds.num_scored_folds - 1) * fit_seconds
        if not (is_required or self.budget.can_afford(remaining_seconds)):
            return candidate
        for fold in range(1, folds.num_scored_folds):
            training, validation = folds.split_rows(fold)
            if self._is_hopeless(candidate, best) or (fold_model := fit_rows(training, fold)) is None:
                break
            self.budget.spent += fit_seconds
            self._predict_rows(fold_model, validation, logits)
            candidate = make_candidate()
        return candidate

    def _resolve_settings(self, overrides: SettingValues) -> Settings:
        folds = self.folds
        # Calibration and thresholds handle rare classes. A loss selects an epoch more reliably.
        values = {"class_weights": False, "metric": folds.task.loss_metric} | overrides | self.shared_values
        if folds.graph.relational is not None:  # the members of an ensemble read the same subgraphs
            limits = {"epochs": MAX_DATABASE_EPOCHS, "patience": DATABASE_PATIENCE}
            return resolve_settings(folds.graph, limits | values | {"fanout": NETWORK_DEFAULTS["fanout"]})
        if not folds.trusts_labels:
            values["label_inputs"] = 0.0
        training = resolve_settings(folds.graph, values).training
        if len(folds.split_rows(0)[1]) < MIN_HOLDOUT_SIZE:
            limits = {"epochs": FIXED_EPOCHS, "patience": 0}
        elif folds.num_scored_folds > 1:
            limits = {
                "epochs": min(training.epochs, MAX_CROSS_VALIDATED_EPOCHS),
                "patience": min(training.patience, PATIENCE),
            }
        else:
            limits = {"epochs": min(training.epochs, MAX_EPOCHS)}
        return resolve_settings(folds.graph, limits | values)

    def _estimate_seconds(self, settings: Settings, epochs: float) -> float:
        return estimate_fit_seconds(self.folds.graph, settings, epochs)

    def _predict_rows(self, model: GraphModel, rows: np.ndarray, logits: np.ndarray) -> None:
        predictions = model.head.predict_examples(self.folds.examples.inputs[rows])
        if not np.isfinite(predictions).all():
            raise DivergedError("The network's predictions are not finite.")
        logits[rows] = invert_activation(self.folds.activation, self.folds.encode_targets(predictions))

    def _is_hopeless(self, candidate: Candidate, best: Candidate) -> bool:
        rows = candidate.find_predicted_rows(self.folds.scored_rows)
        blend = TRIAL_WEIGHT * candidate.predictions[rows] + (1 - TRIAL_WEIGHT) * best.predictions[rows]
        changes = self.folds.compute_losses(blend, rows) - self.folds.compute_losses(
            best.predictions[rows], rows
        )
        return bool(changes.mean() > MAX_Z_SCORE * changes.std() / np.sqrt(len(rows)))

    def _export_member(self, model: GraphModel) -> MemberData:
        settings = model.settings
        spec = {
            "kind": "network",
            "settings": settings.to_dict(),
            "num_embeddings": model.schema.num_embeddings,
            "encoder_spec": settings.task.get_encoder_spec(model.schema, settings.architecture)._asdict(),
        }
        weights = {
            key: variable.numpy()
            for key, variable in model.weight_index.weights.items()
            if not key.startswith(("head.", "label_dropout."))
        }
        arrays = {}
        if self.folds.activation == "linear":  # each network has standardized the targets of its own fit
            outputs = self.folds.task.decode_predictions(np.array([[0.0], [1.0]]), model.head.get_values())
            at_zero, at_one = self.folds.encode_targets(outputs)
            arrays = {"scale": at_one[0] - at_zero[0], "bias": at_zero}
        return MemberData(spec, arrays, weights)
