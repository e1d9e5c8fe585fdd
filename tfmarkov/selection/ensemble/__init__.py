"""The fit of an `Ensemble`: its candidates, their cross-validation, and their weights."""
