"""Regression metrics."""

import math

import numpy as np
import pytest

from tfmarkov.metrics import METRICS

TARGETS = np.array([1.0, 2.0, 3.0, 6.0])
PREDICTIONS = np.array([1.0, 3.0, 3.0, 3.0])


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(("name", "expected"), [("r2", 1 - 10 / 14), ("mae", 1), ("rmse", math.sqrt(2.5))])
def test_score_equals_its_definition(name, expected, offset):
    assert METRICS[name].compute_score(TARGETS + offset, PREDICTIONS + offset) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "expected"), [("r2", 0.9), ("mae", 0.1), ("rmse", 0.1)])
def test_sort_key_prefers_the_better_score(name, expected):
    assert max([math.nan, 0.1, 0.9], key=METRICS[name].get_sort_key) == expected
