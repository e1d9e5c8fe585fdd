"""Keras models that hold a graph."""

from tfmarkov.models.graph_model import GraphModel
from tfmarkov.models.link_predictor import LinkPredictor
from tfmarkov.models.node_models import NodeClassifier, NodeRegressor

MODEL_CLASSES: dict[str, type[GraphModel]] = {
    model_class.task_name: model_class for model_class in (NodeClassifier, NodeRegressor, LinkPredictor)
}

__all__ = ["MODEL_CLASSES", "GraphModel", "LinkPredictor", "NodeClassifier", "NodeRegressor"]
