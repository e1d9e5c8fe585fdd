"""Readers, which turn a source into a `RawDataset`. No TensorFlow."""

import lazy_loader

# Imported on first use, so that the CLI can build its flags from `options` without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
