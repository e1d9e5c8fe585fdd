"""The base class of all layers: named variables, hyperparameters and serialization."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import ClassVar, Self, TypedDict, Unpack

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.constraints import POSITIVE_INTEGER, Interval
from tfmarkov.errors import InputError

if keras.backend.backend() != "tensorflow":
    raise InputError(
        "`KERAS_BACKEND` must be 'tensorflow' to use tfmarkov. "
        f"Received: KERAS_BACKEND={keras.backend.backend()!r}."
    )

type Shape = tuple[int | None, ...]
type Activation = str | Callable[[tf.Tensor], tf.Tensor] | None
type Initializer = str | Callable[..., tf.Tensor]
type Regularizer = str | Callable[[tf.Tensor], tf.Tensor] | None

register_serializable = keras.saving.register_keras_serializable(package="tfmarkov")

# Constructor arguments that determine the shapes of weights.
_SHAPE_ARGUMENTS = ("units", "num_relations", "num_bases", "num_blocks", "num_nodes", "num_pairs")


class LayerArguments(TypedDict, total=False):
    """The keyword arguments of `keras.layers.Layer`."""

    name: str | None
    dtype: str | keras.DTypePolicy | None
    trainable: bool
    autocast: bool
    activity_regularizer: Regularizer


def validate_optional_count(name: str, value: int | None) -> int | None:
    """Return `value` if it is `None` or a positive integer. Otherwise raise an `InputError`."""
    return None if value is None else POSITIVE_INTEGER.validate_value(name, value)


def add_hyperparameter(owner: keras.Layer, name: str, value: float) -> keras.Variable:
    """Add a non-trainable scalar weight to `owner`, so that its value can change without retracing."""
    initializer = keras.initializers.Constant(float(value))
    return owner.add_weight(name=name, shape=(), initializer=initializer, trainable=False, autocast=False)


class Hyperparameter:
    """A numeric attribute of a `Layer`, backed by the layer's variable of the same name.

    Assignment validates the value and updates the variable, so traced functions use the new value. Reading
    returns a Python number that reflects the variable, also after `set_weights` or `load_weights`.

    Args:
        constraint: The valid values.
        optional: Whether `None` is valid. `None` selects another computation, so a built layer cannot
            change from `None` to a number or back.
    """

    def __init__(self, constraint: Interval[int] | Interval[float], optional: bool = False) -> None:
        self.constraint = constraint
        self.optional = optional

    def __set_name__(self, owner: type[Layer], name: str) -> None:
        self.name = name
        self.attribute_name = f"_assigned_{name}"

    def __get__(self, layer: Layer | None, owner: type[Layer]) -> float | None:
        if layer is None:
            return self  # type: ignore[return-value]
        value = getattr(layer, self.attribute_name)
        variable = layer.own_variables.get(self.name)
        if value is None or variable is None:
            return value
        with tf.init_scope():
            stored_value = variable.numpy()
        # Return the assigned value unless the variable differs by more than its rounding.
        if stored_value == np.asarray(value, stored_value.dtype):
            return value
        return self.constraint.dtype(float(str(stored_value)))

    def __set__(self, layer: Layer, value: float | None) -> None:
        if value is not None or not self.optional:
            value = self.constraint.validate_value(self.name, value)
        if layer.built and (value is None) != (getattr(layer, self.attribute_name) is None):
            expected = "a number" if value is None else "None"
            raise InputError(
                f"`{self.name}` must be {expected}, as it was when layer {layer.name!r} was built. Create a "
                f"new layer to change that. Received: {self.name}={value!r}."
            )
        setattr(layer, self.attribute_name, value)
        if value is not None and self.name in layer.own_variables:
            layer.own_variables[self.name].assign(float(value))


class Layer(keras.layers.Layer):
    """A layer that computes in its variable dtype, and saves its variables by name.

    Sparse products and solvers need float32 or better, so inputs and weights are not autocast.

    Attributes:
        config_keys: The attributes that `get_config` serializes. Each is a constructor argument.
        format_1_variable_names: The order in which format 1 stored the variables, under the keys `"0"`,
            `"1"`, and so on. Names of variables that a layer does not have are skipped. `None` if
            the layer does not read format 1.
        own_variables: The layer's variables by name, without those of nested layers.
    """

    config_keys: ClassVar[tuple[str, ...]] = ()
    format_1_variable_names: ClassVar[tuple[str, ...] | None] = None

    def __init__(self, **kwargs: Unpack[LayerArguments]) -> None:
        kwargs.setdefault("autocast", False)
        super().__init__(**kwargs)
        self.own_variables: dict[str, keras.Variable] = {}
        self.supports_jit = False  # XLA cannot compile the sparse kernels

    def __setattr__(self, name: str, value: object) -> None:
        if name in _SHAPE_ARGUMENTS and name in self.config_keys and self.built:
            raise InputError(
                f"`{name}` must be set before layer {self.name!r} is built, because it determines the "
                f"shapes of weights. Received: {name}={value!r}."
            )
        super().__setattr__(name, value)

    def add_weight(self, *, name: str, autocast: bool = False, **kwargs: object) -> keras.Variable:
        """Add a weight as `keras.layers.Layer.add_weight` does, to be saved under the unique `name`."""
        if name in self.own_variables:
            raise ValueError(f"`name` must be unique within layer {self.name!r}. Received: name={name!r}.")
        variable = super().add_weight(name=name, autocast=autocast, **kwargs)
        self.own_variables[name] = variable
        return variable

    def add_hyperparameters(self, *names: str) -> None:
        """Create the variables of the `Hyperparameter` attributes `names`. `None` is stored as 0."""
        for name in names:
            add_hyperparameter(self, name, getattr(self, name) or 0)

    def read_hyperparameter(self, name: str) -> tf.Tensor:
        """Return the current value of the hyperparameter `name` as a scalar of the variable dtype."""
        return tf.convert_to_tensor(self.own_variables[name])

    def get_l2_weights(self) -> list[keras.Variable]:
        """Return the layer's own weights to which a model's L2 penalty applies."""
        return []

    def save_own_variables(self, store: MutableMapping[str, np.ndarray]) -> None:
        """Write each of `own_variables` to `store` under its name."""
        for name, variable in self.own_variables.items():
            store[name] = variable

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        """Read `own_variables` from `store`, by name or from the positional keys of format 1.

        Raises:
            ValueError: If the keys of `store` do not match the layer's variables.
        """
        stored_keys = set(store.keys())
        if self.format_1_variable_names is not None and all(key.isdigit() for key in stored_keys):
            names = [name for name in self.format_1_variable_names if name in self.own_variables]
            name_by_key = {str(index): name for index, name in enumerate(names)}
        else:
            name_by_key = {name: name for name in self.own_variables}
        if stored_keys != set(name_by_key):
            raise ValueError(
                f"The stored variables of layer {self.name!r} must be {sorted(name_by_key.values())}. "
                f"Received: keys={sorted(stored_keys)}."
            )
        for key, name in name_by_key.items():
            self.own_variables[name].assign(store[key])

    def get_config(self) -> dict[str, object]:
        """Return the constructor arguments, with the current values of the hyperparameters."""
        config = super().get_config()
        for key in self.config_keys:
            config[key] = keras.saving.serialize_keras_object(getattr(self, key))
        return config

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        """Create a layer from the result of `get_config`."""
        arguments = dict(config)
        for key in cls.config_keys:
            if isinstance(config.get(key), dict):
                arguments[key] = keras.saving.deserialize_keras_object(config[key])
        return cls(**arguments)  # type: ignore[arg-type]
