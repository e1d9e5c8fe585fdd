"""Mapping names to indices."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def make_id_index(ids: ArrayLike) -> pd.Index:
    """Return `ids` as an index of Python strings, whose hash table is built once."""
    return pd.Index(np.asarray(ids, object), dtype=object)


def factorize_sorted(names: ArrayLike) -> tuple[np.ndarray, pd.Index]:
    """Return the code of each name, and the sorted distinct names. Integers sort by value."""
    codes, distinct = pd.factorize(pd.Series(names, dtype=str))
    text = pd.Series(distinct, dtype=str)
    order = text.argsort().to_numpy()
    if text.str.isdigit().all():
        order = order[np.argsort(text.str.len().to_numpy()[order], kind="stable")]
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank[codes], make_id_index(distinct[order])


def iterate_groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each distinct integer of `keys` with the indices at which it occurs."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
