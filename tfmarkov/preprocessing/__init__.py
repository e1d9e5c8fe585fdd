"""Turning a `RawDataset` into a `Graph`: labels, splits, leakage and features. No TensorFlow."""
