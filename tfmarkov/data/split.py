"""A partition into training, validation and test parts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov.data.arrays import make_read_only

PART_NAMES = ("train", "validation", "test")


@dataclass(frozen=True, eq=False, init=False)
class Split:
    """Three disjoint parts.

    The parts hold node indices in `Graph.splits`, `(source, relation, target)` rows in `Graph.links`,
    and row indices of the examples in `Dataset.splits`.

    Args:
        train: The training part.
        validation: The validation part.
        test: The test part.
        borrowed: Whether the validation part was taken from a given training set. If so, it is added
            back to the training part for the final fit.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    borrowed: bool

    def __init__(
        self, train: ArrayLike, validation: ArrayLike = (), test: ArrayLike = (), borrowed: bool = False
    ) -> None:
        for name, part in zip(PART_NAMES, (train, validation, test), strict=True):
            array = np.array(part) if np.size(part) else np.empty(np.shape(part), np.int64)
            object.__setattr__(self, name, make_read_only(array))
        object.__setattr__(self, "borrowed", bool(borrowed))

    def get_parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the training, validation and test parts."""
        return self.train, self.validation, self.test
