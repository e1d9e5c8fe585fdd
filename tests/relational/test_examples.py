"""Examples from label tables, columns and `[target]` blocks, their split, and the removal of leaks."""

import numpy as np
import pandas as pd
import pytest

import tfmarkov
from tests.relational.shop import START, make_labels, make_shop, write_shop
from tfmarkov import InputError
from tfmarkov.data.time_splits import make_time_folds, split_by_time
from tfmarkov.data.times import parse_duration

DAY = np.timedelta64(1, "D")


@pytest.fixture(scope="module")
def shop():
    return make_shop()


def to_frame(graph):
    labels = graph.labels if graph.numeric_labels else np.array(graph.classes)[graph.labels]
    return pd.DataFrame({"id": graph.relational.get_entity_ids(), "time": graph.node_times, "label": labels})


def get_notes(graph):
    return "\n".join(graph.source["notes"])


def get_feature_names(graph):
    return [config["name"] for config in graph.encoders]


def test_label_table_gives_one_example_per_row(shop):
    labels = make_labels(shop)
    graph = tfmarkov.load(shop, labels=labels)
    assert graph.relational.entity == "customers"
    assert set(to_frame(graph).itertuples(index=False)) == set(labels.itertuples(index=False))


@pytest.mark.parametrize(
    ("rename", "options"),
    [
        ({"customer_id": "Customer ID", "date": "As Of"}, {}),
        ({"customer_id": "customer"}, {}),
        ({"customer_id": "who"}, {"id_column": "customers.who"}),
        ({"date": "t"}, {"id_column": "customer_id", "time_column": "t"}),
    ],
)
def test_label_columns_are_found_under_other_names(shop, rename, options):
    labels = make_labels(shop)
    graph = tfmarkov.load(shop, labels=labels.rename(columns=rename), **options)
    assert set(to_frame(graph).itertuples(index=False)) == set(labels.itertuples(index=False))


@pytest.mark.parametrize("date_format", ["%y%m%d", "%Y%m%d", "%d %b %Y", "%Y-%m-%dT01:00+01:00"])
def test_label_dates_are_read_as_those_of_the_database(shop, date_format):
    labels = make_labels(shop)
    graph = tfmarkov.load(shop, labels=labels.assign(date=labels["date"].dt.strftime(date_format)))
    assert set(to_frame(graph).itertuples(index=False)) == set(labels.itertuples(index=False))


def test_label_file_in_the_directory_is_not_a_table(shop, tmp_path):
    write_shop(tmp_path, shop).unlink()
    make_labels(shop).to_csv(tmp_path / "churn.csv", index=False, sep=";", date_format="%d.%m.%Y")
    graph = tfmarkov.load(tmp_path, labels=tmp_path / "churn.csv")
    assert sorted(graph.relational.database.tables) == ["customers", "orders", "products"]
    assert set(to_frame(graph).itertuples(index=False)) == set(make_labels(shop).itertuples(index=False))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda labels: labels.rename(columns={"customer_id": "who"}), {}, "Set --id-column to TABLE.COLUMN"),
        (lambda labels: labels.assign(end=labels["date"]), {}, "could be date or end"),
        (
            lambda labels: labels.assign(date=labels["date"].mask(labels.index == 3)),
            {},
            "column 'date', row 4: '' is not a date",
        ),
        (lambda labels: labels.assign(date=labels["date"] - pd.DateOffset(years=5)), {}, "precede every row"),
        (lambda labels: labels, {"time_column": "day"}, "no column .* named 'day'"),
        (lambda labels: labels, {"label_window": "a month"}, "`label_window` must be a duration"),
        (lambda labels: labels, {"label_window": "900d"}, "no label is known before"),
        (lambda labels: labels, {"directed": True}, "`directed` does not apply to a database"),
        (lambda labels: pd.concat([labels, labels[:1].assign(outcome="other")]), {}, "has two labels"),
        (lambda labels: None, {}, "A database needs labeled examples"),
    ],
)
def test_invalid_labels_raise_input_error(shop, change, options, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.load(shop, labels=change(make_labels(shop)), **options)


def test_unknown_ids_are_counted(shop):
    labels = make_labels(shop)
    graph = tfmarkov.load(shop, labels=pd.concat([labels, labels[:1].assign(customer_id="nobody")]))
    assert graph.num_nodes == len(labels)
    assert "1 labeled ids are not in the graph" in get_notes(graph)


@pytest.mark.parametrize(("options", "gap_days"), [({}, 10), ({"label_window": "30d"}, 30)])
def test_default_split_is_by_time_with_a_gap(shop, options, gap_days):
    graph = tfmarkov.load(shop, labels=make_labels(shop, range(90, 331, 10)), **options)
    train, validation, test = (graph.node_times[part] for part in graph.split.get_parts())
    assert validation.min() - train.max() == gap_days * DAY
    assert test.min() - validation.max() == gap_days * DAY
    assert test.max() == graph.node_times.max()


def test_given_split_is_kept_and_noted_if_it_is_not_by_time(shop):
    labels = make_labels(shop)
    labels["split"] = np.resize(["train", "train", "val", "test"], len(labels))
    graph = tfmarkov.load(shop, labels=labels)
    assert len(graph.split.test) == (labels["split"] == "test").sum()
    assert "The given split is not by time" in get_notes(graph)


def test_validation_is_borrowed_from_the_end_of_a_given_training_part(shop, tmp_path):
    labels = make_labels(shop)
    is_test = labels["date"] == labels["date"].max()
    labels[~is_test].to_csv(tmp_path / "train.csv", index=False)
    labels[is_test].to_csv(tmp_path / "test.csv", index=False)
    graph = tfmarkov.load(shop, labels=tmp_path)
    assert graph.split.borrowed
    assert len(graph.split.test) == is_test.sum()
    assert graph.node_times[graph.split.train].max() < graph.node_times[graph.split.validation].min()


def test_examples_of_one_time_are_split_at_random(shop):
    graph = tfmarkov.load(shop, labels=make_labels(shop, [300]))
    assert graph.label_gap is None
    assert [len(part) for part in graph.split.get_parts()] == pytest.approx([48, 16, 16], abs=2)


def test_past_labels_are_dated_at_the_end_of_their_windows(shop):
    labels = make_labels(shop)
    graph = tfmarkov.load(shop, labels=labels, label_window="30d")
    assert (graph.relational.database.tables["past labels"].times == graph.node_times + 30 * DAY).all()
    assert any("past labels" in name for name in get_feature_names(graph))


def test_past_labels_need_a_known_window(shop):
    assert "past labels" not in tfmarkov.load(shop, labels=make_labels(shop)).relational.database.tables


def test_label_column_is_predicted_at_its_row_time_and_is_no_input(shop):
    graph = tfmarkov.load(shop, label_column="amount")
    assert graph.relational.entity == "orders"
    assert graph.labels == pytest.approx(shop["orders"]["amount"].to_numpy()[graph.relational.rows])
    assert (graph.node_times == shop["orders"]["order_date"].to_numpy()[graph.relational.rows]).all()
    assert not any("amount" in name for name in get_feature_names(graph))
    assert "amount" not in graph.relational.plan["rows"]["orders"]["numbers"]


@pytest.mark.parametrize("aggregate", ["mean", "sum", "min", "max", "count"])
def test_target_equals_a_pandas_aggregate(shop, tmp_path, aggregate):
    examples = to_frame(tfmarkov.load(write_shop(tmp_path, shop, aggregate=aggregate, column="amount")))
    orders = shop["orders"]
    assert examples["time"].max() == orders["order_date"].max() - pd.Timedelta(days=30)
    for time, group in examples.groupby("time"):
        in_window = orders["order_date"].between(time, time + pd.Timedelta(days=30), inclusive="right")
        expected = orders[in_window].groupby("customer_id")["amount"].agg(aggregate)
        if aggregate in ("sum", "count"):
            known = orders["customer_id"][orders["order_date"] <= time].unique()
            expected = expected.reindex(known, fill_value=0)
        assert dict(zip(group["id"], group["label"], strict=True)) == pytest.approx(expected.to_dict())


def test_exists_target_at_given_times_equals_the_label_table(shop, tmp_path):
    labels = make_labels(shop)
    times = [str(time.date()) for time in labels["date"].unique()]
    examples = to_frame(tfmarkov.load(write_shop(tmp_path, shop, times=times)))
    expected = labels.assign(outcome=labels["outcome"].map({"stays": "true", "leaves": "false"}))
    assert set(examples.itertuples(index=False)) == set(expected.itertuples(index=False))


def test_active_limits_the_examples_to_recent_entities(shop, tmp_path):
    examples = to_frame(tfmarkov.load(write_shop(tmp_path, shop, active="20d")))
    time, orders = examples["time"].max(), shop["orders"]
    is_recent = orders["order_date"].between(time - pd.Timedelta(days=20), time, inclusive="right")
    assert set(examples["id"][examples["time"] == time]) == set(orders["customer_id"][is_recent])


def test_target_follows_two_foreign_keys(shop, tmp_path):
    items = pd.DataFrame({"order_id": np.repeat(shop["orders"]["order_id"], 2), "quantity": 3})
    counts = to_frame(tfmarkov.load(write_shop(tmp_path, shop, aggregate="count")))
    path = write_shop(tmp_path, shop | {"items": items}, table="items", aggregate="sum", column="quantity")
    assert to_frame(tfmarkov.load(path)).equals(counts.assign(label=6 * counts["label"]))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"entity": "customer"}, "Did you mean 'customers'"),
        ({"aggregate": "median"}, "There is no aggregate 'median'"),
        ({"aggregate": "mean"}, "needs a `column`"),
        ({"column": "order_id"}, "no numeric column in orders"),
        ({"table": "products"}, "has no time"),
        ({"entity": "orders"}, "No foreign keys lead"),
        ({"window": 30}, "`window` must be a duration"),
        ({"window": "400d"}, "gives no example"),
        ({"times": ["soon"]}, "must hold dates"),
        ({"horizon": "30d"}, "Unknown key 'horizon'"),
    ],
)
def test_invalid_target_raises_input_error(shop, tmp_path, target, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.load(write_shop(tmp_path, shop, **target))


def test_target_reproduces_driver_position(shared_data, tmp_path):
    directory = shared_data / "f1"
    expected = pd.concat(map(pd.read_csv, (directory / "tasks/driver-position").iterdir()))
    tables = "".join(
        f"[[tables]]\nfile = '{directory / name}.csv'\n" for name in ("drivers", "races", "results")
    )
    (tmp_path / "f1.toml").write_text(
        f"{tables}[target]\nentity = 'drivers'\ntable = 'results'\ncolumn = 'positionOrder'\n"
        f"aggregate = 'mean'\nwindow = '60d'\ntimes = [{', '.join(expected['date'].unique())}]\n"
    )
    graph = tfmarkov.load(tmp_path / "f1.toml")
    names = expected["driverId"].astype(str) + " at " + expected["date"]
    assert dict(zip(graph.ids, graph.labels, strict=True)) == pytest.approx(
        dict(zip(names, expected["position"], strict=True))
    )


@pytest.mark.parametrize(
    ("column", "aggregate"), [("order_date", "max"), ("order_date", "count"), ("amount", "sum")]
)
def test_summary_of_later_rows_is_removed(shop, column, aggregate):
    summary = shop["orders"].groupby("customer_id")[column].agg(aggregate)
    leaking = shop | {"customers": shop["customers"].join(summary.rename("summary"), on="customer_id")}
    graph = tfmarkov.load(leaking, labels=make_labels(shop))
    assert graph.source["removed"] == ["customers.summary"]
    assert np.array_equal(graph.features, tfmarkov.load(shop, labels=make_labels(shop)).features)
    kept = tfmarkov.load(leaking, labels=make_labels(shop), keep=["summary"])
    assert any("customers.summary" in name for name in get_feature_names(kept))


def test_static_column_that_restates_the_label_is_removed():
    shop = make_shop(200)
    labels = make_labels(shop, [300])
    codes = np.where(labels["outcome"] == "stays", "A", "B") + np.resize(["1", "2"], len(labels))
    shop["customers"] = shop["customers"].merge(labels[["customer_id"]].assign(status=codes))
    assert tfmarkov.load(shop, labels=labels).source["removed"] == ["customers.status"]


def test_undated_table_that_restates_the_label_is_removed():
    shop = make_shop(200)
    labels = make_labels(shop, [300])
    shop["cancellations"] = labels[labels["outcome"] == "leaves"][["customer_id"]].assign(channel="phone")
    graph = tfmarkov.load(shop, labels=labels)
    assert "cancellations" in graph.source["removed"]
    assert not any("cancellations" in name for name in (*get_feature_names(graph), *graph.relations))
    assert "cancellations.customer_id" in tfmarkov.load(shop, labels=labels, keep=["cancellations"]).relations


def test_keep_in_a_manifest_overrides_the_leak_check(shop, tmp_path):
    totals = shop["orders"].groupby("customer_id")["amount"].sum().rename("total")
    path = write_shop(tmp_path, shop | {"customers": shop["customers"].join(totals, on="customer_id")})
    assert tfmarkov.load(path).source["removed"] == ["customers.total"]
    path.write_text(f"keep = ['customers.total']\n{path.read_text()}")
    assert tfmarkov.load(path).source["removed"] == []


def test_later_data_inherits_the_target(shop, tmp_path):
    graph = tfmarkov.load(write_shop(tmp_path, shop))
    assert to_frame(tfmarkov.load(shop, like=graph)).equals(to_frame(graph))


@pytest.mark.parametrize(
    ("target", "options"),
    [({"window": "60d"}, {}), ({"entity": "products"}, {}), ({}, {"label_column": "customers.region"})],
)
def test_later_data_with_other_labels_raises_input_error(shop, tmp_path, target, options):
    graph = tfmarkov.load(write_shop(tmp_path, shop))
    with pytest.raises(InputError, match="defined differently"):
        tfmarkov.load(write_shop(tmp_path, shop, **target), like=graph, **options)


def test_target_does_not_replace_an_earlier_label_table(shop, tmp_path):
    path = write_shop(tmp_path, shop)
    with pytest.raises(InputError, match="needs labeled examples"):
        tfmarkov.load(path, like=tfmarkov.load(path, labels=make_labels(shop)))


def test_later_data_inherits_the_label_column(shop):
    graph = tfmarkov.load(shop, label_column="amount")
    assert np.array_equal(tfmarkov.load(shop, like=graph).features, graph.features)


def test_dated_edges_and_labels_become_a_database(shop):
    edges = shop["orders"][["customer_id", "product_id", "order_date"]]
    labels = make_labels(shop)
    for options in ({}, {"time_column": "date"}, {"time_column": "order_date"}):
        graph = tfmarkov.load(edges, labels=labels, **options)
        assert set(to_frame(graph).itertuples(index=False)) == set(labels.itertuples(index=False))
    assert tfmarkov.load(edges, labels=make_labels(shop, [300]).drop(columns="date")).relational is None


@pytest.mark.parametrize("gap_days", [0, 1, 7])
def test_no_label_window_reaches_into_a_later_part_or_fold(gap_days):
    times = START.to_datetime64() + np.random.default_rng(0).integers(100, size=500) * DAY
    split = split_by_time(times, gap_days * DAY)
    folds = make_time_folds(times, gap_days * DAY, [60, 60, 60])
    assert len(folds) == 3
    pairs = [(split.train, split.validation), (split.validation, split.test)]
    for earlier, later in pairs + [(fold.train, fold.validation) for fold in folds]:
        assert times[later].min() - times[earlier].max() == max(gap_days, 1) * DAY


@pytest.mark.parametrize(("text", "hours"), [("30d", 720), ("2 Weeks", 336), ("1.5h", 1.5), ("3600s", 1)])
def test_durations_are_parsed(text, hours):
    assert parse_duration(text, "window") / np.timedelta64(1, "h") == hours
