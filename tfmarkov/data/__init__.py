"""The data model: graphs, examples, splits and their serialization. No TensorFlow or pandas."""

from tfmarkov.data.dataset import Dataset, Examples
from tfmarkov.data.graph import Graph
from tfmarkov.data.provenance import Provenance
from tfmarkov.data.serialization import compute_fingerprint
from tfmarkov.data.split import Split

__all__ = ["Dataset", "Examples", "Graph", "Provenance", "Split", "compute_fingerprint"]
