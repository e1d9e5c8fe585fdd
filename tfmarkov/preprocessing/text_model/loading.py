"""Loading a text model from a directory or from the Hugging Face Hub."""

import functools
import importlib.util
import json
from pathlib import Path

from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, compute_checksum
from tfmarkov.preprocessing.text_model.bert import Bert
from tfmarkov.preprocessing.text_model.embedder import SentenceEmbedder

PACKAGES = ("huggingface_hub", "safetensors", "tokenizers")
DEFAULT_PUBLISHER = "sentence-transformers"
REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
POOLING_FILE = "1_Pooling/config.json"
LENGTH_FILE = "sentence_bert_config.json"
SUPPORTED_CONFIG = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


def resolve_model_name(name: str) -> str:
    """Return the absolute path of a directory, or else the full name of a model on the hub."""
    path = Path(name).expanduser()
    if path.is_dir() or path.is_absolute() or name.startswith("."):
        return str(path.absolute())
    return name if "/" in name else f"{DEFAULT_PUBLISHER}/{name}"


@functools.lru_cache(maxsize=2)
def load_text_model(name: str) -> SentenceEmbedder:
    """Return the model with a name that `resolve_model_name` returned.

    Raises:
        InputError: If the extra `text` is not installed, or the model is missing, damaged or not BERT.
    """
    if missing := [package for package in PACKAGES if importlib.util.find_spec(package) is None]:
        raise InputError(
            f"`text_model` needs the package {missing[0]}. Install it with: pip install 'tfmarkov[text]'"
        )
    directory = Path(name) if Path(name).is_absolute() else _download_model(name)
    if missing := [file for file in REQUIRED_FILES if not (directory / file).is_file()]:
        raise InputError(
            f"The text model {name!r} has no {missing[0]}. Set --text-model to a directory or a model on the "
            f"hub that has {', '.join(REQUIRED_FILES)}."
        )
    try:
        return _read_model(directory, name)
    except InputError:
        raise
    except Exception as error:  # `SafetensorError` has no narrower base class
        raise InputError(f"The text model {name!r} cannot be read: {error!r}") from error


def _download_model(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[*REQUIRED_FILES, POOLING_FILE, LENGTH_FILE]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The text model {name!r} is not a directory, and cannot be downloaded from the Hugging Face Hub "
            f"({type(error).__name__}). Check the name and the connection."
        ) from error


def _read_model(directory: Path, name: str) -> SentenceEmbedder:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer, Truncation

    config = _read_config(directory / "config.json")
    for key, expected in SUPPORTED_CONFIG.items():
        if config.get(key, expected) != expected:
            raise InputError(
                f"The text model must be a BERT model with {key}={expected!r}, such as all-MiniLM-L6-v2. "
                f"Received: text_model={name!r}, {key}={config[key]!r}."
            )
    encoder = Bert(config, load_file(directory / "model.safetensors"))
    max_length = _read_config(directory / LENGTH_FILE).get("max_seq_length") or encoder.max_length
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(min(max_length, encoder.max_length))
    pooling = _read_config(directory / POOLING_FILE)
    uses_first_token = bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls"
    checksum = compute_checksum(directory / "model.safetensors")
    embedder = SentenceEmbedder(tokenizer.compile(), encoder, uses_first_token, checksum)
    embedder.embed_texts(["a"])  # fails if a weight is missing or has the wrong shape
    return embedder


def _read_config(path: Path) -> JSONObject:
    """Return the content of a JSON file, or an empty config if there is none."""
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
