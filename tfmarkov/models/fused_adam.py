"""Adam with one kernel launch per weight."""

import keras
import tensorflow as tf

from tfmarkov.layers.base import register_serializable


@register_serializable
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, in one pass over each weight rather than ten. Sparse gradients update their rows only."""

    def build(self, var_list: list[keras.Variable]) -> None:
        """Create the moments of the variables in `var_list`."""
        if not self.built:
            self.slots = _SlotTable()
        super().build(var_list)

    def add_variable_from_reference(
        self, reference_variable: keras.Variable, name: str | None = None, initializer: str = "zeros"
    ) -> keras.Variable:
        """Create a slot as Keras does, and record it for each replica's copy of `reference_variable`."""
        slot = super().add_variable_from_reference(reference_variable, name, initializer)
        value = (
            reference_variable.value if isinstance(reference_variable, keras.Variable) else reference_variable
        )
        for component in (value, *tf.distribute.get_strategy().experimental_local_results(value)):
            self.slots.by_key[id(component), name] = slot
        return slot

    def update_step(
        self, gradient: tf.Tensor | tf.IndexedSlices, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        """Apply `gradient` to `variable`."""
        if self.amsgrad or (id(variable), "momentum") not in self.slots.by_key:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self.slots.by_key[id(variable), "momentum"].value
        velocity = self.slots.by_key[id(variable), "velocity"].value
        step = tf.cast(self.iterations + 1, gradient.dtype)
        if isinstance(gradient, tf.IndexedSlices):
            rows, row_indices = tf.unique(gradient.indices)
            row_gradients = tf.math.unsorted_segment_sum(gradient.values, row_indices, tf.size(rows))
            new_momentum = self.beta_1 * tf.gather(momentum, rows) + (1 - self.beta_1) * row_gradients
            new_velocity = self.beta_2 * tf.gather(velocity, rows) + (1 - self.beta_2) * tf.square(
                row_gradients
            )
            step_size = learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
            momentum.scatter_update(tf.IndexedSlices(new_momentum, rows))
            velocity.scatter_update(tf.IndexedSlices(new_velocity, rows))
            update = step_size * new_momentum / (tf.sqrt(new_velocity) + self.epsilon)
            variable.scatter_sub(tf.IndexedSlices(update, rows))
            return
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.handle,
            v=velocity.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, gradient.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class _SlotTable:
    """Slots by `(id(variable), slot name)`. As a plain object, it is not tracked or saved by Keras."""

    def __init__(self) -> None:
        self.by_key: dict[tuple[int, str | None], keras.Variable] = {}
