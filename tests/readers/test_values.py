"""Numbers, dates, vectors and missing values, as other programs write them."""

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_edge_set, get_raw_numbers, make_ring
from tfmarkov import InputError, load
from tfmarkov.io import feature_names

RING = make_ring(30)
MARKERS = ["\\N", "NULL", "NA", "NaN", "#N/A", "?", ".", "unknown", "inf", "None"]


def load_columns(like=None, options=None, **columns):
    features = pd.DataFrame(columns, dtype=str).rename_axis("id")
    return load(make_ring(len(features)), features=features, like=like, **(options or {}))


@pytest.mark.parametrize("marker", MARKERS)
def test_marker_among_numbers_is_missing(marker):
    graph = load_columns(size=["1.5", marker, marker, marker, "4"])
    np.testing.assert_allclose(get_raw_numbers(graph, "size"), [1.5, np.nan, np.nan, np.nan, 4])


@pytest.mark.parametrize("marker", MARKERS)
@pytest.mark.parametrize("classes", [("0", "1"), ("ham", "spam")])
def test_marker_among_labels_is_no_class(marker, classes):
    graph = load(RING, labels=dict(enumerate([*classes] * 10 + [marker] * 10)))
    assert graph.classes == classes
    assert graph.labeled_nodes.tolist() == list(range(20))


@pytest.mark.parametrize(
    "classes", [("AS", "EU", "NA"), ("mild", "none", "severe"), ("+", "-"), ("known", "unknown")]
)
def test_marker_that_is_written_like_the_classes_is_a_class(classes):
    assert load(RING, labels=dict(enumerate(classes * 10))).classes == classes


def test_keep_makes_a_marker_a_class():
    labels = dict(enumerate(["a", "b", "unknown"] * 10))
    assert load(RING, labels=labels, keep="unknown").classes == ("a", "b", "unknown")


@pytest.mark.parametrize("marker", MARKERS)
@pytest.mark.parametrize("ids", ["1234", ["ann", "bob", "cy", "di"]])
def test_marker_among_endpoints_is_no_node(write_file, marker, ids):
    first, second, third, fourth = ids
    graph = load(
        write_file("e.csv", f"source,target\n{first},{second}\n{third},{marker}\n{fourth},{marker}\n")
    )
    assert graph.ids.tolist() == list(ids)
    assert get_edge_set(graph) == {(first, second, None)}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-$1,200.00", "$5.50", "$-3.00"], [-1200, 5.5, -3]),
        (["(1,200.00)", "5.50", "($3.00)"], [-1200, 5.5, -3]),
        (["12.50 EUR", "1,000.00 EUR", "3 EUR"], [12.5, 1000, 3]),
        (["USD 12.50", "USD 7", "USD 3"], [12.5, 7, 3]),
        (["$1,962", "$671", "$12,000"], [1962, 671, 12000]),
        (["1.962 €", "671 €", "12.000 €"], [1962, 671, 12000]),
        (["1,962", "671", "12,000", "3,100"], [1962, 671, 12000, 3100]),
        (["12,5-", "1\u00a0234,5", "\u22127"], [-12.5, 1234.5, -7]),
        (["1.5 kg", "20 kg", "3 kg"], [1.5, 20, 3]),
        (["12%", "7.5%", "1e1"], [12, 7.5, 10]),
        (["12,34,567", "1'000", "2.5"], [1234567, 1000, 2.5]),
        (["2.763", "671", "1.500"], [2.763, 671, 1.5]),
    ],
)
def test_number_formats(cells, expected):
    assert get_raw_numbers(load_columns(value=cells), "value") == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2.763", "671", "1.500", "12.000"], "--decimal"),
        (["1,250", "2,500"], "--decimal"),
        (["500", "750", "5k"], "'5k' is not a number"),
        (["12 EUR", "1500 JPY", "3 EUR"], "mixes EUR and JPY"),
        (["[0.1, 0.2]", "[0.3, 0.4]", "[0.1, 0.2, 0.3]"], "row 3: the vector"),
        (["[0.1 ... 0.2]", "[0.3 ... 0.4]"], "abbreviated"),
    ],
)
def test_ambiguous_values_raise_input_error(cells, message):
    with pytest.raises(InputError, match=message):
        load_columns(value=cells)


@pytest.mark.parametrize("cells", [["c1", "c2", "c3"], ["3a", "4b", "5a"], ["SKU 1", "SKU 2"], ["01", "02"]])
def test_codes_are_not_numbers(cells):
    assert load_columns(code=cells * 3).encoders[0]["kind"] == "category"


def test_decimal_separator_is_decided_for_the_whole_file():
    graph = load_columns(units=["2.763", "671"], sales=["33.610,73", "12,5"])
    assert get_raw_numbers(graph, "units") == pytest.approx([2763, 671])


def test_later_file_is_read_with_the_stored_formats():
    earlier = load_columns(sales=["33.610,73", "12,5"], day=["31/01/2024", "01/02/2024"])
    later = load_columns(earlier, sales=["2.763", "671"], day=["01/02/2024", "02/01/2024"])
    assert get_raw_numbers(later, "sales") == pytest.approx([2763, 671], abs=0.01)
    assert get_raw_numbers(later, "day") == pytest.approx([19754, 19724])
    assert later.source["formats"] == earlier.source["formats"]


def test_options_resolve_ambiguous_formats():
    options = {"decimal": ",", "day_first": False}
    graph = load_columns(None, options, size=["1,250", "2,500"], day=["01/02/2024", "01/03/2024"])
    assert get_raw_numbers(graph, "size") == pytest.approx([1.25, 2.5])
    assert get_raw_numbers(graph, "day") == pytest.approx([19724, 19725])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31 10:00:00 UTC", "2024-01-31 10:00"),
        ("2024-01-31 10:00:00 EST", "2024-01-31 15:00"),
        ("2024-01-31T10:00:00+0530", "2024-01-31 04:30"),
        ("Wed, 31 Jan 2024 10:00:00 GMT", "2024-01-31 10:00"),
        ("Wed Jan 31 10:00:00 +0000 2024", "2024-01-31 10:00"),
        ("31/Jan/2024:10:00:00 +0100", "2024-01-31 09:00"),
        ("1/31/2024 3:05:00.000 PM", "2024-01-31 15:05"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("31-Jan-24", "2024-01-31"),
        ("31JAN2024", "2024-01-31"),
        ("31. März 2024", "2024-03-31"),
        ("31 de enero de 2024", "2024-01-31"),
        ("2024年1月31日", "2024-01-31"),
        ("2024.1.31", "2024-01-31"),
        ("31.12.99", "1999-12-31"),
        ("Jan-24", "2024-01-01"),
        ("March 2024", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("2024-Q2", "2024-04-01"),
        ("2024-W05", "2024-01-29"),
    ],
)
def test_date_formats(cell, expected):
    graph = load_columns(day=[cell] * 3)
    assert graph.encoders[0]["kind"] == "date"
    assert graph.encoders[0]["mean"] == pytest.approx(pd.Timestamp(expected).timestamp() / 86400, abs=1e-6)


def test_parquet_durations_are_seconds(tmp_path):
    pd.DataFrame({"id": range(3), "wait": pd.to_timedelta([90, 86400, None], "s")}).to_parquet(
        tmp_path / "n.parquet"
    )
    graph = load(make_ring(3), features=tmp_path / "n.parquet")
    np.testing.assert_allclose(get_raw_numbers(graph, "wait"), [90, 86400, np.nan], rtol=1e-4)


@pytest.mark.parametrize(
    "template", ["[{}, {}]", "[{} {}]", "{},{}", "{};{}", "{{{},{}}}", "array([{}, {}])"]
)
def test_vector_in_a_text_cell_gives_a_feature_per_entry(template):
    graph = load_columns(point=[template.format(0.1, -0.2), template.format(0.5, 1e-05), "NULL"])
    np.testing.assert_allclose(get_raw_numbers(graph, "point[0]"), [0.1, 0.5, np.nan], atol=1e-6)
    np.testing.assert_allclose(get_raw_numbers(graph, "point[1]"), [-0.2, 1e-05, np.nan], atol=1e-6)


def test_lists_of_codes_are_not_vectors():
    assert feature_names(load_columns(tags=["[1, 2]", "[2, 3, 4]"])) == [f"tags has {tag}" for tag in "1234"]


def test_valid_utf8_is_never_read_as_cp1252(write_file):
    rows = "".join(f"{index},€{index}.5,\u2212{index}.25\n" for index in range(30))
    graph = load(RING, features=write_file("n.csv", "id,price,balance\n" + rows))
    assert get_raw_numbers(graph, "balance")[3] == pytest.approx(-3.25)
    assert graph.source["notes"] == []
