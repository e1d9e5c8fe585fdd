"""Presentation of results: terminal text, plots, the HTML report and TensorBoard."""
