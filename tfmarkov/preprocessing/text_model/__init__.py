"""Pretrained sentence embedding models. They run in NumPy, so no code comes with a model."""
