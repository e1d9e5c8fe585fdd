"""The stored format of a model."""

import json
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest

from tests.helpers import make_regression_graph, run_python
from tests.models.variants import NODES, PLAIN, TYPED, VARIANTS, load_stored_model, train_model
from tfmarkov import InputError, LinkPredictor, NodeClassifier, NodeRegressor
from tfmarkov.architectures.encoders.convolution_stack import ConvolutionEncoder

# Stored models depend on these keys and on their order. A change needs a new format and a migration.
WEIGHT_KEYS = json.loads((Path(__file__).parent / "format_2_weight_keys.json").read_text(encoding="utf-8"))
STORED_MODELS = {
    **{name: (NodeClassifier, graph, settings) for name, (graph, settings) in VARIANTS.items()},
    "regress": (NodeRegressor, make_regression_graph(), {"markov": "none", "depth": 4}),
    "link": (LinkPredictor, TYPED, {}),
}


@pytest.mark.parametrize("name", STORED_MODELS)
def test_weights_file_has_the_keys_of_format_2(name, tmp_path):
    model_class, graph, settings = STORED_MODELS[name]
    model = model_class(graph, **settings)
    model.save_weights(tmp_path / "model.weights.h5")
    paths = []
    with h5py.File(tmp_path / "model.weights.h5") as file:
        file.visititems(lambda path, item: paths.append(path) if isinstance(item, h5py.Dataset) else None)
    assert list(model.weight_index.weights) == WEIGHT_KEYS[name]
    assert set(paths) == {f"vars/{key}" for key in WEIGHT_KEYS[name]}


def test_model_loads_after_an_attribute_is_renamed(tmp_path, monkeypatch):
    model = train_model(PLAIN, 2, markov="none", depth=3)
    expected = model.predict(NODES)
    model.save(tmp_path / "model.keras")
    add_convolutions = ConvolutionEncoder.add_convolutions

    def add_renamed_convolutions(self, *arguments):
        add_convolutions(self, *arguments)
        vars(self)["classifier"] = vars(self).pop("output_layer")
        vars(self)["middle_layers"] = vars(self).pop("hidden_layers")

    monkeypatch.setattr(ConvolutionEncoder, "add_convolutions", add_renamed_convolutions)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.encoder.output_layer = loaded.encoder.classifier
    loaded.encoder.hidden_layers = loaded.encoder.middle_layers
    np.testing.assert_array_equal(loaded.predict(NODES), expected)


def test_weights_of_another_architecture_are_refused(tmp_path):
    NodeClassifier(PLAIN, markov="none", depth=3).save_weights(tmp_path / "model.weights.h5")
    with pytest.raises(ValueError, match=r"hidden_0\.kernel"):
        NodeClassifier(PLAIN, markov="none").load_weights(tmp_path / "model.weights.h5")


def test_newer_format_raises_input_error():
    with pytest.raises(InputError, match="Upgrade tfmarkov"):
        NodeClassifier.from_config(NodeClassifier(PLAIN).get_config() | {"format": 3})


@pytest.mark.slow
def test_loaded_model_resumes_with_the_optimizer_state(tmp_path):
    settings = {"markov": "none", "dropout": 0.0, "input_dropout": 0.0}
    train_model(PLAIN, 2, **settings).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    history = loaded.fit(*PLAIN.train, epochs=2, verbose=0).history
    expected = train_model(PLAIN, 4, **settings).history.history
    assert history == {name: values[2:] for name, values in expected.items()}


def test_stored_model_keeps_node_types_and_times(tmp_path):
    graph = PLAIN.replace(
        node_types=NODES % 2,
        node_type_names=("guest", "inn"),
        node_times=np.datetime64("2024-01-01") + NODES,
        edge_times=np.datetime64("2025-01-01") + np.arange(len(PLAIN.edges)),
    )
    NodeClassifier(graph).save(tmp_path / "model.keras")
    expected = {
        name: getattr(graph, name) for name in ("node_types", "node_type_names", "node_times", "edge_times")
    }
    loaded = load_stored_model(tmp_path / "model.keras")
    assert loaded.graph is not graph
    for name, values in expected.items():
        np.testing.assert_array_equal(getattr(loaded.graph, name), values, err_msg=name)


@pytest.mark.slow
def test_saved_models_give_equal_predictions_in_a_new_process(tmp_path):
    for name, (graph, settings) in VARIANTS.items():
        model = train_model(graph, 2, **settings)
        model.save(tmp_path / f"{name}.keras")
        np.save(tmp_path / name, model.predict(NODES))
    output = run_python(
        """
import pathlib, sys, numpy as np, keras, tfmarkov
for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
    model = keras.saving.load_model(path)
    np.testing.assert_allclose(model.predict(np.arange(90)), np.load(path.with_suffix(".npy")), atol=1e-6)
    assert model.optimizer.iterations == 2
    assert model.graph.ids[1] == "n1"
    print(path.stem)
model.fit(*model.graph.train, verbose=0)
""",
        tmp_path,
    )
    assert set(output.split()) == set(VARIANTS)


def test_weights_file_without_thresholds_gives_the_default_ones(tmp_path):
    model = NodeClassifier(PLAIN, markov="none")
    model.save_weights(tmp_path / "model.weights.h5")
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        del file["vars/head.thresholds"]
    model.head.assign_values({"thresholds": [0.1, 0.2, 0.3]})
    model.load_weights(tmp_path / "model.weights.h5")
    assert model.head.get_values()["thresholds"].tolist() == [0.5] * 3
