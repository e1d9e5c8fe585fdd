"""Identifiers are categories or give no feature, and measurements stay numbers."""

import uuid

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_feature_columns, make_ring
from tfmarkov import load

NODE_COUNT = 120
RNG = np.random.default_rng(0)
REPEATED = np.resize([3, 17, 250, 4000], NODE_COUNT)
UNIQUE = RNG.choice(90_000, NODE_COUNT, replace=False) + 20_000
COUNTER = np.arange(NODE_COUNT)
POSTAL_CODES = np.resize([60601, 60602, 60614, 60647, 60707], NODE_COUNT)


def load_column(name, values, **options):
    features = pd.DataFrame({"node": range(NODE_COUNT), name: values})
    return load(make_ring(NODE_COUNT), features=features, id_column="node", **options)


@pytest.mark.parametrize(
    "name", ["store_id", "storeId", "userid", "ID_store", "ZIP", "Postal Code", "phone number", "account_no"]
)
@pytest.mark.parametrize(("values", "expected"), [(REPEATED, "category"), (UNIQUE, "identifier")])
def test_name_marks_an_identifier(name, values, expected):
    assert load_column(name, values).encoders[0]["kind"] == expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", COUNTER, "identifier"),
        ("x", RNG.permutation(NODE_COUNT) + 70_001, "identifier"),
        ("x", POSTAL_CODES, "category"),
        ("order_id", COUNTER * 3 + 2**60, "identifier"),
        ("uuid", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in COUNTER], "identifier"),
        ("phone", [f"(555) 010-{index:04}" for index in COUNTER], "identifier"),
        ("code", [f"return x + {index}" for index in COUNTER], "text"),
        ("x", UNIQUE, "number"),
        ("x", REPEATED, "number"),
        ("x", COUNTER + 1900, "number"),
        ("x", COUNTER + 0.5, "number"),
        ("x", np.resize([19_999, 20_000, 20_495, 20_500], NODE_COUNT), "number"),
        ("x", np.resize(np.arange(45_000, 45_010), NODE_COUNT), "number"),
        ("rank", COUNTER + 1, "number"),
        ("price", POSTAL_CODES, "number"),
        ("paid", REPEATED, "number"),
        ("lines_of_code", UNIQUE, "number"),
        ("num_ids", REPEATED, "number"),
        ("phone_calls", REPEATED, "number"),
        ("phone", COUNTER % 2, "number"),
    ],
)
def test_values_and_name_select_the_encoder(name, values, expected):
    assert load_column(name, values).encoders[0]["kind"] == expected


def test_unique_identifier_gives_a_note_and_no_feature():
    graph = load_column("user_id", UNIQUE)
    assert graph.num_features == 0
    assert graph.source["notes"] == [
        "The column 'user_id' is a unique identifier, so it gives no feature. --keep reads it as numbers."
    ]


def test_later_dump_needs_no_unique_identifier():
    features = pd.DataFrame({"id": COUNTER, "user_id": UNIQUE, "size": REPEATED})
    graph = load(make_ring(NODE_COUNT), features=features)
    later = load(make_ring(NODE_COUNT), features=features.drop(columns="user_id"), like=graph)
    np.testing.assert_array_equal(later.features, graph.features)


@pytest.mark.parametrize(("option", "expected"), [("keep", "number"), ("categorical", "category")])
def test_option_overrides_detection(option, expected):
    assert load_column("user_id", UNIQUE, **{option: "USER_ID"}).encoders[0]["kind"] == expected


def test_code_written_as_a_float_is_the_same_category():
    later = load_column("zip", [f"{code}.0" for code in POSTAL_CODES], like=load_column("zip", POSTAL_CODES))
    assert get_feature_columns(later)["zip=60614"].tolist() == (POSTAL_CODES == 60614).tolist()


def test_row_counter_of_a_table_sorted_by_label_is_a_leak():
    labels = {str(node): "ab"[node // 60] for node in COUNTER}
    assert load_column("row_id", COUNTER, labels=labels).source["removed"] == ["row_id"]
