"""The option `text_model` adds sentence embeddings to text columns."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from tests.readers.helpers import get_dense_features, get_feature_columns, make_ring
from tfmarkov import InputError, load
from tfmarkov.preprocessing.text_model.loading import load_text_model, resolve_model_name

TEXTS = ["red red", "red blue", "blue blue blue red", None]
RED = np.array([1, -1, 1, -1])
BLUE = np.array([1, 1, -1, -1])
CONFIG = {
    "model_type": "bert",
    "hidden_size": 4,
    "max_position_embeddings": 3,
    "num_hidden_layers": 0,
    "num_attention_heads": 1,
    "layer_norm_eps": 1e-12,
}
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {"red": 0, "blue": 1, "?": 2}, "unk_token": "?"},
}


def write_model(directory, red=RED):
    """Write a model without layers, which gives each of the first three words a fixed state."""
    directory.mkdir()
    (directory / "config.json").write_text(json.dumps(CONFIG))
    (directory / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    weights = {
        "word_embeddings.weight": [red, BLUE, -RED],
        "position_embeddings.weight": np.zeros((3, 4)),
        "token_type_embeddings.weight": np.zeros((2, 4)),
        "LayerNorm.weight": np.ones(4),
        "LayerNorm.bias": np.zeros(4),
    }
    arrays = {f"embeddings.{name}": np.array(values, np.float32) for name, values in weights.items()}
    save_file(arrays, directory / "model.safetensors")
    return str(directory)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model")


def load_texts(texts=TEXTS, **options):
    features = pd.DataFrame({"id": range(len(texts)), "bio": texts})
    return load(make_ring(len(texts)), features=features, **options)


def get_embeddings(graph):
    columns = get_feature_columns(graph)
    return np.column_stack([values for name, values in columns.items() if name.startswith("bio embedding")])


def test_embedding_is_the_normalized_mean_of_the_truncated_text(model):
    expected = [RED / 2, (RED + BLUE) / 8**0.5, BLUE / 2, np.zeros(4)]
    np.testing.assert_allclose(get_embeddings(load_texts(text_model=model)), expected, atol=1e-6)


def test_tfidf_features_are_unchanged(model):
    features = get_dense_features(load_texts(text_model=model))
    np.testing.assert_array_equal(features[:, :-4], get_dense_features(load_texts()))


def test_pooling_file_selects_the_first_token(model, write_file):
    write_file("model/1_Pooling/config.json", '{"pooling_mode_cls_token": true}')
    np.testing.assert_allclose(get_embeddings(load_texts(text_model=model))[1], RED / 2, atol=1e-6)


def test_later_dump_inherits_a_relative_directory(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = load_texts(text_model="model")
    monkeypatch.chdir(model)
    later = load_texts([*TEXTS, "blue"], like=graph)
    np.testing.assert_allclose(get_embeddings(later), [*get_embeddings(graph), BLUE / 2], atol=1e-6)


def test_later_dump_accepts_a_moved_model(model, tmp_path):
    moved = write_model(tmp_path / "moved")
    assert load_texts(like=load_texts(text_model=model), text_model=moved).encoders[0]["model"] == moved


def test_later_dump_with_other_weights_raises_input_error(model, tmp_path):
    with pytest.raises(InputError, match="has other weights"):
        load_texts(like=load_texts(text_model=model), text_model=write_model(tmp_path / "other", -RED))


def test_model_without_text_raises_input_error(model):
    with pytest.raises(InputError, match="no column or literal is text"):
        load_texts([1, 2, 3], text_model=model)


def test_model_that_the_earlier_graph_lacks_raises_input_error(model):
    with pytest.raises(InputError, match="the earlier graph was read without it"):
        load_texts(like=load_texts(), text_model=model)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"model_type": "mpnet"}', "model_type='mpnet'"),
        ("config.json", json.dumps(CONFIG | {"num_hidden_layers": 1}), "cannot be read"),
        ("tokenizer.json", "{", "cannot be read"),
        ("model.safetensors", "damaged", "cannot be read"),
    ],
)
def test_invalid_model_raises_input_error(model, write_file, file, content, message):
    write_file(f"model/{file}", content)
    with pytest.raises(InputError, match=message):
        load_texts(text_model=model)


def test_missing_directory_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        load_texts(text_model=str(tmp_path / "absent"))


def test_missing_extra_raises_input_error(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(InputError, match=r"pip install 'tfmarkov\[text\]'"):
        load_texts(text_model=model)


def test_inspect_does_not_import_tensorflow(model, write_file):
    edges = write_file("edges.csv", "source,target\na,b\n")
    nodes = write_file("nodes.csv", "id,bio\na,red red\nb,red blue\n")
    script = "import sys, tfmarkov.cli; print(tfmarkov.cli.main(sys.argv[1:]), 'tensorflow' in sys.modules)"
    command = [sys.executable, "-c", script, "inspect", edges, "--features", nodes, "--text-model", model]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "0 False"


@pytest.mark.slow
def test_hub_model_gives_the_similarities_of_sentence_transformers():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    embeddings = get_embeddings(load_texts(texts, text_model="all-MiniLM-L6-v2"))
    similarities = (embeddings @ embeddings.T)[np.triu_indices(3, 1)]
    assert similarities == pytest.approx([0.665955, 0.104584, 0.141145], abs=1e-5)


@pytest.mark.slow
def test_hub_model_embeds_a_text_alike_in_any_batch():
    embedder = load_text_model(resolve_model_name("sentence-transformers/all-MiniLM-L6-v2"))
    embeddings = embedder.embed_texts(["a red hen", "word " * 900, "a blue cat"])
    np.testing.assert_allclose(embeddings[2], embedder.embed_texts(["a blue cat"])[0], atol=1e-6)
