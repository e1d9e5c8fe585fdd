"""The Keras layers that turn an encoder's output into a task's predictions, losses and serving signatures."""
