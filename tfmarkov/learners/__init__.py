"""Learners on NumPy arrays: ridge regression, boosted trees, and the weights of an ensemble.

Their targets have shape `(n, C)`: class indicators, or one standardized number. An activation, `"softmax"`,
`"sigmoid"` or `"linear"`, maps their logits to predictions of the same shape.
"""
