"""The features of skewed numbers, dates, categories with many values, and text."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from sklearn.feature_extraction.text import TfidfVectorizer

from tfmarkov.preprocessing.columns import deserialize_encoder
from tfmarkov.preprocessing.columns.registry import select_encoder
from tfmarkov.readers import RawColumn


def make_column(values):
    return RawColumn(np.arange(len(values)), pd.Series(values), "nodes.csv")


def encode_column(values, new_values=None):
    """Fit to `values`, and return the features that the stored config gives them, or `new_values`."""
    column = make_column(values)
    config = select_encoder("x", column).fit(column, len(values)).get_config()
    encoder = deserialize_encoder(json.loads(json.dumps(config)))
    column = column if new_values is None else make_column(new_values)
    features = encoder.transform(column, len(column.nodes)).toarray()
    return pd.DataFrame(features, columns=encoder.get_feature_names_out())


@pytest.mark.parametrize("distribution", ["normal", "uniform", "laplace"])
def test_symmetric_numbers_are_standardized(distribution):
    values = getattr(np.random.default_rng(0), distribution)(size=1000)
    np.testing.assert_allclose(encode_column(values)["x"], (values - values.mean()) / values.std(), atol=1e-5)


def test_skewed_numbers_become_one_symmetric_standardized_feature():
    features = encode_column(np.random.default_rng(0).lognormal(0, 2, 2000))
    assert list(features) == ["x"]
    assert [features["x"].mean(), features["x"].std(), skew(features["x"])] == pytest.approx(
        [0, 1, 0], abs=0.05
    )


@pytest.mark.parametrize("outliers", [[1e9], [-1e9, 1e9], [1e9] * 37, [-1.7e308, 1.7e308]])
@pytest.mark.parametrize("count", [5, 500])
def test_outliers_do_not_flatten_other_numbers(outliers, count):
    feature = encode_column([*np.linspace(0, 1, count), *outliers])["x"].to_numpy()
    assert np.diff(feature[:count]).min() > 1e-3
    assert np.abs(feature).max() < 5


def test_numbers_outside_the_knots_grow_logarithmically():
    values = [*np.linspace(0, 1, 100), 1e9]
    feature = encode_column(values, [-1e6, -2, -1, 0, 1e9, 2e9, 1e12])["x"].to_numpy()
    assert np.diff(feature).min() > 0.4
    assert np.abs(feature).max() < 20


def test_rare_flag_is_unchanged():
    assert encode_column([0] * 99 + [1])["x"].tolist() == [0] * 99 + [1]


@pytest.mark.parametrize(
    ("frequency", "count", "expected"),
    [
        ("D", 400, ["day of year", "weekday"]),
        ("D", 30, ["weekday"]),
        ("7D", 100, ["day of year"]),
        ("h", 48, ["hour"]),
        ("25h", 400, ["day of year", "weekday", "hour"]),
        ("YS", 30, ["weekday"]),
        ("100D", 5, []),
    ],
)
def test_dates_get_the_cycles_in_which_they_vary(frequency, count, expected):
    features = encode_column(pd.date_range("1965-01-01", periods=count, freq=frequency).astype(str))
    assert list(features) == ["x", *(f"x {cycle} {part}" for cycle in expected for part in ("sin", "cos"))]


@pytest.mark.parametrize("year", [1968, 2024])
def test_calendar_features_are_phases(year):
    times = pd.date_range(f"{year}-01-01", periods=300, freq="25h")
    features = encode_column(times.astype(str))
    phases = {
        "day of year": (times.day_of_year - 1) / 366,
        "weekday": times.day_of_week / 7,
        "hour": times.hour / 24,
    }
    for cycle, phase in phases.items():
        actual = features[f"x {cycle} cos"] + 1j * features[f"x {cycle} sin"]
        np.testing.assert_allclose(actual, np.exp(2j * np.pi * phase.to_numpy()), atol=1e-5)


def test_category_with_1000_values_has_only_indicators():
    values = [f"v{index:03}x" for index in range(1000)]
    assert list(encode_column(values * 2)) == [f"x={value}" for value in values]


def test_category_with_more_values_gets_hashes_and_frequency():
    values = ["top"] * 16 + [f"a{index}x" for index in range(999)] * 4
    values += [f"b{index}x" for index in range(500)] * 2 + ["unique"]
    features = encode_column(values, ["top", "a0x", "b0x", "unique", "new"])
    assert features.shape == (5, 1000 + 256 + 1)
    assert [row[row != 0].to_dict() for _, row in features.iterrows()] == [
        {"x=top": 1, "x frequency": 1},
        {"x=a0x": 1, "x frequency": 0.5},
        {"x hash 161": 1, "x frequency": 0.25},
        {},
        {},
    ]


def test_text_equals_scikit_learn_tfidf():
    rng = np.random.default_rng(0)
    documents = [" ".join(f"w{index}x" for index in rng.zipf(1.2, 80) % 2500) for _ in range(400)]
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=3)
    expected = vectorizer.fit_transform(documents).toarray()
    features = encode_column(documents)
    assert features.shape[1] > 1000
    assert list(features) == [f"x has {word}" for word in vectorizer.get_feature_names_out()]
    np.testing.assert_allclose(features, expected, atol=1e-6)
