"""Use of a trained model: embedding tables, explanations, and the files that hold predictions."""
