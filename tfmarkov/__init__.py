"""Graph neural networks for TensorFlow and Keras 3 whose depth need not be chosen."""

import functools
import importlib
from types import ModuleType, SimpleNamespace

import lazy_loader
import wrapt

# The public names are listed in __init__.pyi and imported on first use, because TensorFlow takes seconds
# to import and reading data does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_SERIALIZABLE_CLASSES = {
    "tfmarkov.layers": (
        "FeaturelessConv",
        "GCNConv",
        "MarkovChain",
        "MarkovEquilibrium",
        "MarkovLoss",
        "PositiveReLU",
        "RGCNConv",
    ),
    "tfmarkov.models": ("LinkPredictor", "NodeClassifier", "NodeRegressor"),
}


def _deserialize_object(module_name: str, class_name: str, config: dict[str, object]) -> object:
    return getattr(importlib.import_module(module_name), class_name).from_config(config)


@wrapt.when_imported("keras")
def _register_placeholders(keras: ModuleType) -> None:
    """Register a placeholder for each class, so that `import tfmarkov` suffices to load a saved model."""
    for module_name, class_names in _SERIALIZABLE_CLASSES.items():
        for class_name in class_names:
            placeholder = SimpleNamespace(
                from_config=functools.partial(_deserialize_object, module_name, class_name)
            )
            keras.saving.get_custom_objects().setdefault(f"tfmarkov>{class_name}", placeholder)
