"""The commands and the server on a model of a database."""

import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import tfmarkov
from tests.cli.conftest import run_command, working_directory  # noqa: F401
from tests.relational.shop import make_labels, make_shop, write_shop
from tfmarkov import InputError
from tfmarkov.serving import create_app

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop():
    return make_shop(150)


@pytest.fixture(scope="module")
def run(shop, tmp_path_factory, run_command):  # noqa: F811
    """A run on the shop's first 300 days, whose tables are then deleted."""
    directory = tmp_path_factory.mktemp("shop")
    orders = shop["orders"]
    manifest = write_shop(
        directory / "tables", shop | {"orders": orders[orders["order_date"] <= "2022-10-28"]}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfmarkov.architectures.Ensemble.list_networks", lambda *_: {})
        run_command(f"train {manifest} --metric roc_auc --out {directory}/run")
    shutil.rmtree(directory / "tables")
    return directory / "run"


def test_model_beats_the_model_without_the_other_tables(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["test"]["mean"] > 0.75
    assert metrics["verdict"]["without_graph"]["lower"] > 0.1
    assert list(metrics["baselines"]) == [
        "commonest_class",
        "features_alone",
        "boosted_trees",
        "single_aggregate",
    ]


def test_backtest_covers_the_test_examples(run):
    periods = json.loads((run / "metrics.json").read_text())["backtest"]
    model = tfmarkov.load_run(run)
    graph = model.graph
    assert sum(period["examples"] for period in periods) == len(graph.split.test)
    nodes = graph.split.test[graph.node_times[graph.split.test] <= np.datetime64(periods[0]["end"])]
    score = model.settings.task.get_metric().compute_score(graph.labels[nodes], model.predict(nodes))
    assert periods[0]["model"] == pytest.approx(score)
    assert "<h2>Backtest</h2>" in (run / "report.html").read_text()


def test_predict_defaults_to_all_entities_at_the_latest_row(run, shop, run_command):  # noqa: F811
    table = run_command(f"predict {run}").parse_csv()
    assert list(table.columns) == ["id", "time", "label", "probability", "false", "true"]
    assert table["id"].tolist() == shop["customers"]["customer_id"].tolist()
    assert set(table["time"]) == {"2022-10-28"}


def test_predict_at_an_earlier_time_lists_the_entities_known_then(run, shop, run_command):  # noqa: F811
    table = run_command(f"predict {run} --at 2022-03-01").parse_csv()
    orders = shop["orders"]
    assert set(table["id"]) == set(orders["customer_id"][orders["order_date"] <= "2022-03-01"])


def test_examples_file_gives_the_predictions_of_training_in_its_order(run, run_command):  # noqa: F811
    model = tfmarkov.load_run(run)
    nodes = model.graph.split.test[[5, 2, 5]]
    examples = {
        "customer_id": model.graph.relational.get_entity_ids()[nodes],
        "date": model.graph.node_times[nodes],
    }
    pd.DataFrame(examples).to_csv("examples.csv", index=False)
    table = run_command(f"predict {run} --examples examples.csv").parse_csv()
    assert table["id"].tolist() == examples["customer_id"].tolist()
    assert table["true"].tolist() == pytest.approx(model.predict(nodes)[:, 1], abs=1e-6)
    assert (
        "would be overwritten"
        in run_command(f"predict {run} --examples examples.csv -o examples.csv", 2).stderr
    )


def test_later_data_changes_later_predictions_only(run, shop):
    shuffled = shop | {"customers": shop["customers"][::-1]}
    earlier = tfmarkov.predict(run, shuffled, at="2022-10-28")
    expected = tfmarkov.predict(run).set_index("id").loc[earlier["id"]].reset_index()
    pd.testing.assert_frame_equal(earlier, expected)
    assert set(tfmarkov.predict(run, shuffled)["time"]) == {shop["orders"]["order_date"].max()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nodes": ["nobody"]}, "'customers' has no row 'nobody'"),
        ({"at": "next week"}, "`at` must hold dates"),
        ({"at": "1999-01-01"}, "No row of 'customers' exists"),
        (
            {"at": "2022-05-01", "examples": pd.DataFrame({"id": ["c1"], "date": ["2022-05-01"]})},
            "cannot be combined",
        ),
        ({"data": pd.DataFrame({"source": ["a"], "target": ["b"]})}, "was read from a database"),
    ],
)
def test_invalid_prediction_arguments_raise_input_error(run, arguments, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.predict(run, **arguments)


def test_explanation_names_tables_columns_and_windows(run, shop, run_command):  # noqa: F811
    result = run_command(f"explain {run} c3 --at 2022-09-01 --top 500 --json -o why.png").parse_json()
    expected = tfmarkov.predict(run, nodes=["c3"], at="2022-09-01").iloc[0]
    assert result["label"] == expected["label"]
    assert result["probability"] == pytest.approx(expected["probability"], abs=1e-5)
    assert result["tables"][0]["name"] == "orders"
    assert all(item["name"].partition(".")[0] in shop for item in result["columns"])
    assert result["windows"][0]["name"].startswith("orders, ")
    orders = shop["orders"]
    values = {item["name"]: item["value"] for item in result["aggregates"]}
    assert (
        values["count of orders"]
        == ((orders["customer_id"] == "c3") & (orders["order_date"] <= "2022-09-01")).sum()
    )
    assert "c3 at 2022-09-01 is" in run_command(f"explain {run} c3 --at 2022-09-01").stdout


def test_server_answers_for_the_latest_time(run):
    expected = tfmarkov.predict(run, nodes=["c3"]).iloc[0]
    with TestClient(create_app(run)) as client:
        response = client.post("/v1/models/tfmarkov:predict", json={"instances": ["c3", "nobody"]})
        refusal = client.post("/v1/models/tfmarkov:predict_nodes", json={"nodes": []})
    known, unknown = response.json()["predictions"]
    assert (known["label"], known["time"]) == (expected["label"], "2022-10-28")
    assert known["probabilities"][1] == pytest.approx(expected["true"], abs=1e-6)
    assert not unknown["known"]
    assert "database" in refusal.json()["error"]


@pytest.mark.usefixtures("without_networks")
def test_model_predicts_for_more_entities_than_it_had_examples(shop):
    labels = make_labels(shop)
    result = tfmarkov.train(tfmarkov.load(shop, labels=labels.sample(60, random_state=0)))
    assert len(tfmarkov.predict(result)) == 150


@pytest.mark.usefixtures("without_networks")
def test_interval_follows_the_errors_of_the_latest_period():
    shop = make_shop(600)
    labels = make_labels(shop)
    noise = np.where(labels["date"] < "2022-09-01", 10.0, 1.0)
    labels["outcome"] = np.random.default_rng(0).normal(0, noise)
    interval = tfmarkov.train(tfmarkov.load(shop, labels=labels)).metrics["interval"]
    assert interval["radius"] == pytest.approx(1.64, abs=0.3)


@pytest.mark.usefixtures("without_networks")
def test_model_of_a_column_predicts_each_row_at_its_own_time(shop):
    result = tfmarkov.train(tfmarkov.load(shop, label_column="orders.amount"))
    table = tfmarkov.predict(result)
    graph = result.model.graph
    assert table["time"].tolist() == shop["orders"]["order_date"].tolist()
    expected = result.model.predict(np.argsort(graph.relational.rows))
    assert table["prediction"].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.usefixtures("without_networks")
@pytest.mark.parametrize(("suffixes", "multi_label"), [(["", " soon"], False), (["", ";noted"], True)])
def test_several_classes_are_predicted(shop, suffixes, multi_label):
    labels = make_labels(shop)
    labels["outcome"] += np.resize(suffixes, len(labels))
    graph = tfmarkov.load(shop, labels=labels, multi_label=multi_label, label_window="30d")
    metrics = tfmarkov.train(graph, metric="log_loss").metrics
    assert metrics["test"]["mean"] < 0.9 * metrics["baselines"]["commonest_class"]["mean"]


@pytest.mark.usefixtures("without_networks")
def test_database_without_times_predicts_without_a_time_column(shop):
    static = shop | {"orders": shop["orders"].drop(columns="order_date")}
    counts = shop["orders"].groupby("customer_id").size()
    labels = (counts + np.random.default_rng(0).normal(0, 3, len(counts))).reset_index(name="size")
    result = tfmarkov.train(tfmarkov.load(static, labels=labels))
    assert result.metrics["test"]["mean"] > 0.6
    assert "backtest" not in result.metrics
    assert list(tfmarkov.predict(result).columns) == ["id", "prediction", "lower", "upper"]


@pytest.mark.usefixtures("without_networks")
def test_dated_edges_predict_from_later_edges_and_keep_past_labels(shop):
    edges = shop["orders"][["customer_id", "product_id", "order_date"]]
    labels = make_labels(shop, range(90, 271, 30))
    graph = tfmarkov.load(edges[edges["order_date"] <= "2022-10-28"], labels=labels, label_window="30d")
    result = tfmarkov.train(graph, metric="roc_auc")
    assert result.metrics["test"]["mean"] > 0.75
    arguments = {"nodes": ["c3", "c4"], "at": "2022-10-01"}
    pd.testing.assert_frame_equal(
        tfmarkov.predict(result, edges, **arguments), tfmarkov.predict(result, **arguments)
    )


def test_embed_has_an_id_and_a_time(run, run_command):  # noqa: F811
    assert list(run_command(f"embed {run} --at 2022-06-01").parse_csv().columns[:3]) == ["id", "time", "v0"]


@pytest.mark.usefixtures("without_networks")
def test_retraining_moves_the_split_and_compares_the_models(run, shop, tmp_path, run_command):  # noqa: F811
    metrics = run_command(f"train {write_shop(tmp_path, shop)} --from {run} --json").parse_json()
    earlier = json.loads((run / "metrics.json").read_text())
    assert metrics["backtest"][0]["start"] > earlier["backtest"][0]["start"]
    assert metrics["previous"]["new"] == pytest.approx(metrics["test"]["mean"])
    assert metrics["previous"]["old"] > 0.7


@pytest.mark.parametrize("markov", ["none", "equilibrium"])
def test_one_network_learns_from_the_rows_alone_and_reloads(shop, markov, tmp_path):
    graph = tfmarkov.load(shop, labels=make_labels(shop))
    graph = graph.replace(features=np.zeros(graph.features.shape))
    model = tfmarkov.NodeClassifier(graph, markov=markov, metric="roc_auc", seed=0, learning_rate=0.01)
    model.compile()
    model.fit(*graph.train, epochs=6, verbose=0)
    nodes = graph.split.test
    assert model.evaluate(*graph.test, verbose=0, return_dict=True)["roc_auc"] > 0.75
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(reloaded.predict(nodes[::-1]), model(nodes).numpy()[::-1], atol=1e-4)


@pytest.mark.usefixtures("without_networks")
def test_regression_predicts_an_interval(shop, tmp_path):
    graph = tfmarkov.load(write_shop(tmp_path, shop, aggregate="sum", column="amount"))
    result = tfmarkov.train(graph)
    assert result.metrics["test"]["mean"] > 0.3
    assert list(tfmarkov.predict(result).columns) == ["id", "time", "prediction", "lower", "upper"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"markov": "chain"}, "would mix examples"),
        ({"label_inputs": 0.5}, "`label_inputs` must be 0"),
        ({"identity": "nodes"}, "`identity` must be 'none'"),
        ({"fanout": 0}, "`fanout` must be positive"),
        ({"task": "link"}, "classes or numbers"),
    ],
)
def test_settings_that_could_leak_raise_input_error(shop, overrides, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.train(tfmarkov.load(shop, labels=make_labels(shop)), **overrides)


def test_inspect_writes_a_manifest_that_trains(shop, tmp_path, run_command):  # noqa: F811
    write_shop(tmp_path / "tables", shop).unlink()
    assert "customer_id -> customers" in run_command("inspect tables --write-manifest shop.toml").stdout
    with open("shop.toml", "a") as file:
        file.write("[target]\nentity = 'customers'\ntable = 'orders'\naggregate = 'exists'\nwindow = '30d'\n")
    description = run_command("inspect shop.toml --json").parse_json()
    assert (description["entity"], list(description["class_counts"])) == ("customers", ["false", "true"])
