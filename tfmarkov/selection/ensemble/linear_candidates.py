"""Linear candidates: ridge regression on blocks of columns, and label propagation."""

from collections.abc import Sequence

import numpy as np

from tfmarkov.learners.ridge import fit_ridge, fit_ridge_path
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.selection.ensemble.table import MIN_COLUMN_LIMIT, Block, LabeledTable, Path, describe_blocks

MAX_GRAM_SIZE = 2000  # the eigendecomposition of this size takes a second
MAX_STRUCTURE_COLUMNS = 500  # if there are more rows than that
MAX_COLUMNS = 8000
MAX_PROPAGATED_CELLS = 25_000_000  # nodes times columns
LOGIT_GAIN = 8.0  # maps regressed class indicators to logits, which calibration then rescales
MIN_DENSE_SHARE = 0.3  # a base column with fewer non-zero entries is not standardized


def fit_ridge_candidate(
    name: str, table: LabeledTable, paths: Sequence[Path], columns: np.ndarray, max_columns: int = 0
) -> Candidate | None:
    """Return ridge regression on the base `columns` along `paths`, or `None` if the rows reach none.

    With `max_columns`, each fit uses only so many: those that correlate most with its targets.
    """
    folds = table.folds
    limit = MAX_COLUMNS if folds.table_size <= MAX_GRAM_SIZE else MAX_GRAM_SIZE
    if folds.table_size > MAX_STRUCTURE_COLUMNS and not np.isin(columns, table.feature_columns).any():
        limit = MAX_STRUCTURE_COLUMNS
    if any(paths):
        limit = min(limit, max(MAX_PROPAGATED_CELLS // folds.graph.num_nodes, MIN_COLUMN_LIMIT))
    if not (blocks := table.select_blocks(paths, columns, limit)):
        return None
    parts = [table.compute_block(block) for block in blocks]
    scales = np.concatenate([_compute_scales(table, *pair) for pair in zip(blocks, parts, strict=True)])
    x = np.hstack(parts) * scales
    logits = np.full(folds.targets.shape, np.nan)
    if folds.is_chronological or max_columns:
        kernel, bias = _fit_on_folds(folds, x, max_columns or x.shape[1], logits)
    elif folds.is_cross_validated:
        kernel, bias, logits[: len(x)] = fit_ridge(x, folds.targets[: len(x)])
    else:
        training, validation = folds.split_rows(0, table_only=True)
        kernel, bias, _ = fit_ridge(x[training], folds.targets[training])
        logits[validation] = x[validation] @ kernel + bias
    if max_columns == 1:
        name += f": {folds.graph.encoders[blocks[0].columns[np.abs(kernel).sum(axis=1).argmax()]]['name']}"
    return _make_candidate(name, folds, blocks, logits, kernel * scales[:, None], bias)


def fit_label_ridge_candidate(name: str, table: LabeledTable) -> Candidate:
    """Return ridge regression on the labels along all paths. It learns which classes attract or repel."""
    folds = table.folds
    blocks = [Block(path, np.arange(folds.num_outputs + 1), True) for path in table.label_paths]
    logits = np.full(folds.targets.shape, np.nan)
    fits = []
    for fold in range(folds.num_scored_folds):
        x = np.hstack([table.compute_block(block, fold) for block in blocks])
        training, validation = folds.split_rows(fold, table_only=True)
        fits.append(fit_ridge(x[training], folds.targets[training]))
        logits[validation] = x[validation] @ fits[-1].kernel + fits[-1].bias
    kernel = np.mean([fit.kernel for fit in fits], axis=0)
    return _make_candidate(name, folds, blocks, logits, kernel, np.mean([fit.bias for fit in fits], axis=0))


def fit_label_propagation(name: str, table: LabeledTable) -> Candidate:
    """Return the mean label at the equilibrium, or one or two hops away if that predicts better."""
    folds = table.folds
    candidates = []
    for path in (path for path in table.label_paths if max(path) < 0):  # those along any relation
        block = Block(path, np.arange(folds.num_outputs), True)
        logits = np.full(folds.targets.shape, np.nan)
        logits[: folds.table_size] = (
            table.compute_block(block, None if folds.is_cross_validated else 0) + folds.prior
        )
        candidates.append(
            _make_candidate(name, folds, [block], logits, np.eye(folds.num_outputs), folds.prior)
        )
    rows = folds.scored_rows
    return min(
        candidates, key=lambda candidate: folds.compute_losses(candidate.predictions[rows], rows).sum()
    )


def _fit_on_folds(
    folds: Folds, x: np.ndarray, max_columns: int, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the final kernel and bias, with the penalty that is best on the folds. Fill in their `logits`.

    Leave-one-out errors would favor too small a penalty, because an entity's examples resemble each other.
    """

    def fit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fit_ridge_path(x[rows], folds.targets[rows], folds.compute_sample_weights(rows), max_columns)

    held_out_rows, held_out = [], []
    for fold in range(folds.num_scored_folds):
        training, validation = folds.split_rows(fold, table_only=True)
        kernels, biases = fit_rows(training)
        held_out_rows.append(validation)
        held_out.append(x[validation] @ kernels + biases[:, None])
    rows, predictions = np.concatenate(held_out_rows), np.concatenate(held_out, axis=1)
    best = np.square(predictions - folds.targets[rows]).sum(axis=(1, 2)).argmin()
    logits[rows] = predictions[best]
    kernels, biases = fit_rows(folds.final_table_rows)
    return kernels[best], biases[best]


def _compute_scales(table: LabeledTable, block: Block, x: np.ndarray) -> np.ndarray:
    """Standardize the dense columns of a block, and then give it a total variance of 1."""
    if table.folds.graph.relational is not None:
        # Aggregates are standardized. Doing it again would amplify those that are mostly missing.
        return np.ones(x.shape[1], np.float32)
    deviations = x.std(axis=0, dtype=np.float64)
    magnitudes = np.abs(x).max(axis=0)
    deviations[deviations < 1e-5 * magnitudes] = 0  # constant up to rounding
    is_dense = table.densities[block.columns] >= MIN_DENSE_SHARE
    scales = 1 / np.where(is_dense, deviations, np.maximum(magnitudes, 1) / 2).clip(1e-30) * (deviations > 0)
    return (scales / max(np.linalg.norm(scales * deviations), 1e-30)).astype(np.float32)


def _make_candidate(
    name: str, folds: Folds, blocks: Sequence[Block], scores: np.ndarray, kernel: np.ndarray, bias: np.ndarray
) -> Candidate:
    """Return the candidate whose `scores`, `blocks @ kernel + bias`, estimate the targets."""
    gain = 1.0 if folds.activation == "linear" else LOGIT_GAIN
    offset = 0.5 if folds.activation == "sigmoid" else 0.0
    specs, columns = describe_blocks(blocks)
    arrays = {
        "columns": columns,
        "kernel": (gain * kernel).astype(np.float32),
        "bias": gain * (bias - offset),
    }
    member = MemberData({"kind": "linear", "blocks": specs}, arrays)
    return Candidate.from_logits(
        name, folds, gain * (scores - offset), lambda: member, blocks[0].reads_labels
    )
