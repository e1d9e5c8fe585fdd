"""Learning tasks, selected by the `task` setting.

Each task is one frozen config class that imports no TensorFlow. The Keras layers that compute its
predictions and losses are in `heads/`.
"""

from tfmarkov.tasks.base import PredictionRequest, Task
from tfmarkov.tasks.classification import Classification
from tfmarkov.tasks.link_prediction import LinkPrediction
from tfmarkov.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, LinkPrediction)}

__all__ = ["TASKS", "Classification", "LinkPrediction", "PredictionRequest", "Regression", "Task"]
