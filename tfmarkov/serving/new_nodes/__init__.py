"""Predictions for new nodes, from their raw column values and their edges."""
