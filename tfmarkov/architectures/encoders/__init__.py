"""The Keras layers of the architectures. Each maps a prepared graph to outputs for its nodes.

The names of layers and variables are the keys of stored weights, and must not change.
"""
