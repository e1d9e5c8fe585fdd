"""Keras metrics that compute nothing, and only tell callbacks the direction of a logged score.

`EarlyStopping("val_accuracy")` infers its mode from the compiled metric of that name. The `metric` setting
is computed on the host, so a placeholder is compiled under its name. It inherits its direction.
"""

import keras

from tfmarkov.metrics import Metric


class _Placeholder(keras.Metric):
    def update_state(self, *args: object, **kwargs: object) -> None:
        pass

    def reset_state(self) -> None:
        pass

    def result(self) -> None:
        return None


class _MaximizedPlaceholder(_Placeholder, keras.metrics.Accuracy):
    pass


class _MinimizedPlaceholder(_Placeholder, keras.metrics.MeanAbsoluteError):
    pass


def make_placeholder(metric: Metric) -> keras.Metric:
    """Return a Keras metric with the name and the direction of `metric`, whose result is `None`."""
    placeholder_class = _MaximizedPlaceholder if metric.greater_is_better else _MinimizedPlaceholder
    return placeholder_class(name=metric.name)
