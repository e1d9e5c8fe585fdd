"""Graph operations and solvers in TensorFlow ops. This package does not depend on Keras.

Three boolean arguments recur:

- `inference_only`: omit custom gradients, which a SavedModel cannot store. The result must not be
  differentiated.
- `chunked`: split a large graph into ranges of target nodes, to bound the memory of a product.
- `constant_degrees`: stop the gradient through the degrees that normalize edge weights.
"""
