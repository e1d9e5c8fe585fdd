"""The public names, and rules about the source that import-linter cannot check."""

import ast
from pathlib import Path

import keras
import pytest

import tfmarkov
from tfmarkov.architectures import ARCHITECTURES
from tfmarkov.tasks import TASKS

SOURCE_DIRECTORY = Path(tfmarkov.__file__).parent
PUBLIC_NAMES = {
    "tfmarkov": "Graph HyperModel InputError LinkPredictor MarkovLoss NodeClassifier NodeRegressor Split "
    "embed explain io layers load load_run predict sweep_depths train tune",
    "layers": "FeaturelessConv GCNConv MarkovChain MarkovEquilibrium MarkovLoss PositiveReLU RGCNConv "
    "make_dataset",
    "io": "describe_graph feature_names make_folds to_spektral",
}


@pytest.fixture(scope="module")
def syntax_trees():
    return {
        path.relative_to(SOURCE_DIRECTORY): ast.parse(path.read_text(encoding="utf-8"))
        for path in SOURCE_DIRECTORY.rglob("*.py")
    }


def find_nodes(syntax_trees, predicate, excluded_packages=()):
    """Return the location of each AST node that satisfies `predicate`."""
    return [
        f"{path}:{node.lineno}"
        for path, tree in syntax_trees.items()
        if path.parts[0] not in excluded_packages
        for node in ast.walk(tree)
        if predicate(node)
    ]


def compares_with_registered_name(node):
    """Return whether `node` tests for a task or an architecture, by its name or by its class."""
    classes = {**TASKS, **ARCHITECTURES}
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
        class_names = {config.__name__ for config in classes.values()}
        return any(getattr(child, "id", None) in class_names for child in ast.walk(node.args[1]))
    if not isinstance(node, ast.Compare | ast.MatchValue):
        return False
    operands = [node.value] if isinstance(node, ast.MatchValue) else [node.left, *node.comparators]
    literals = {
        element.value
        for operand in operands
        for element in getattr(operand, "elts", [operand])
        if isinstance(element, ast.Constant)
    }
    # "none" and "loss" are also an activation, a value of `identity`, and a key of the logs.
    is_selector = any(word in ast.unparse(node) for word in ("markov", "architecture.name"))
    return bool(literals & (classes.keys() if is_selector else classes.keys() - {"none", "loss"}))


def accesses_private_attribute(node):
    """Return whether `node` uses a private attribute of Keras, or imports from a private module."""
    if isinstance(node, ast.ImportFrom):
        return (node.module or "").startswith(("keras.src", "tensorflow.python"))
    return isinstance(node, ast.Attribute) and node.attr in KERAS_PRIVATE_NAMES


def list_keras_private_names():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    objects = [model, model.optimizer, model.weights[0], keras.metrics.Mean(), keras.callbacks.CallbackList()]
    return {
        name for item in objects for name in dir(item) if name.startswith("_") and not name.endswith("__")
    }


KERAS_PRIVATE_NAMES = list_keras_private_names()


@pytest.mark.parametrize("module_name", PUBLIC_NAMES)
def test_public_names_are_unchanged(module_name):
    module = tfmarkov if module_name == "tfmarkov" else getattr(tfmarkov, module_name)
    assert sorted(module.__all__) == PUBLIC_NAMES[module_name].split()
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("task == 'link'", True),
        ("settings.markov in ('none', 'loss')", True),
        ("isinstance(task, Regression | LinkPrediction)", True),
        ("activation == 'none'", False),
    ],
)
def test_check_finds_a_comparison_with_a_registered_name(code, expected):
    assert compares_with_registered_name(ast.parse(code, mode="eval").body) is expected


def test_only_tasks_and_architectures_branch_on_their_names(syntax_trees):
    assert find_nodes(syntax_trees, compares_with_registered_name, ("tasks", "architectures")) == []


def test_source_uses_no_context_variable(syntax_trees):
    def imports_contextvars(node):
        return isinstance(node, ast.Import | ast.ImportFrom) and "contextvars" in ast.unparse(node)

    assert find_nodes(syntax_trees, imports_contextvars) == []


def test_source_uses_no_private_keras_attribute(syntax_trees):
    assert "_flatten_layers" in KERAS_PRIVATE_NAMES
    assert find_nodes(syntax_trees, accesses_private_attribute) == []
