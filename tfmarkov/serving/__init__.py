"""An HTTP server for a run's SavedModel. Importing this package does not import TensorFlow."""

from tfmarkov.serving.app import create_app
from tfmarkov.serving.server import serve_run

__all__ = ["create_app", "serve_run"]
