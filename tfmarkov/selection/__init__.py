"""Selection of settings on validation data: variants of the defaults, searches, and depth sweeps."""
