"""Every column encoder follows the `ColumnEncoder` protocol."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import make_ring
from tfmarkov import load
from tfmarkov.preprocessing.columns import ENCODERS, deserialize_encoder, get_feature_slices
from tfmarkov.preprocessing.columns.registry import select_encoder
from tfmarkov.readers import RawColumn

STANDARDIZED = {"x": [-1, 0, 1], "x is given": [1, 0, 1]}
# The values of nodes 0 and 2, and the expected features of nodes 0, 1 and 2.
CASES = {
    "number": (["10", "30"], STANDARDIZED),
    "date": (["2024-01-01", "2024-03-01"], STANDARDIZED),
    "duration": (["0:01:30", "2 days 00:00:00"], STANDARDIZED),
    "category": (["Oslo", "rome."], {"x=oslo": [1, 0, 0], "x=rome": [0, 0, 1]}),
    "text": (["Red red", "red, hen"], {"x has hen": [0, 0, 0.814802], "x has red": [1, 0, 0.579739]}),
}


def make_column(nodes, values):
    return RawColumn(np.array(nodes, int), pd.Series(values, dtype=str), "nodes.csv")


@pytest.mark.parametrize("kind", sorted(ENCODERS.keys() - {"identifier", "sentence"}))
def test_encoder_follows_the_contract(kind):
    values, expected = CASES[kind]
    encoder = select_encoder("x", make_column([0, 2], values))
    assert type(encoder) is ENCODERS[kind]
    assert encoder.fit(make_column([0, 2], values), 3) is encoder
    assert encoder.get_feature_names_out() == list(expected)

    config = json.loads(json.dumps(encoder.get_config()))
    assert (config["name"], config["table"], config["kind"]) == ("x", True, kind)
    features = deserialize_encoder(config).transform(make_column([2, 0], values[::-1]), 3)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features.toarray().T, list(expected.values()), atol=1e-6)

    empty = encoder.transform(make_column([], []), 4)
    assert empty.shape == (4, len(expected))
    assert empty.nnz == 0


def test_feature_slices_cover_each_column():
    graph = load(
        make_ring(3), features=pd.DataFrame({"id": range(3), "age": [1, 2, None], "city": list("abc")})
    )
    assert get_feature_slices(graph) == {"age": slice(0, 2), "city": slice(2, 5)}
