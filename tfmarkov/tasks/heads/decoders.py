"""Link decoders. A score is the dot product of a target with the query of a source and a relation."""

import numpy as np
import tensorflow as tf


def compute_queries(decoder: str, sources: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
    """Return the queries of dot, DistMult (Yang et al. 2015) or ComplEx (Trouillon et al. 2016)."""
    if decoder == "dot":
        return sources
    if decoder == "distmult":
        return sources * relations
    source_real, source_imaginary = tf.split(sources, 2, axis=1)
    relation_real, relation_imaginary = tf.split(relations, 2, axis=1)
    real = source_real * relation_real - source_imaginary * relation_imaginary
    imaginary = source_real * relation_imaginary + source_imaginary * relation_real
    return tf.concat([real, imaginary], axis=1)


def compute_n3_penalty(decoder: str, embeddings: tf.Tensor) -> tf.Tensor:
    """Return each row's N3 penalty (Lacroix et al. 2018): the sum of the cubed moduli of its entries."""
    squares = tf.square(embeddings)
    if decoder == "complex":
        squares = tf.add_n(tf.split(squares, 2, axis=1))
    return tf.reduce_sum(squares * tf.sqrt(squares + 1e-20), axis=1)


class Decoder(tf.Module):
    """Scores links from computed embeddings.

    Args:
        decoder: The value of the `decoder` setting.
        node_embeddings: `(N, width)`.
        relation_embeddings: A row for each relation, then a row for each inverse relation.
        inverse_offset: The row of the first inverse relation, or 0 if the graph is undirected.
    """

    def __init__(
        self, decoder: str, node_embeddings: tf.Tensor, relation_embeddings: tf.Tensor, inverse_offset: int
    ) -> None:
        super().__init__()
        self.decoder = decoder
        self.node_embeddings = node_embeddings
        self.relation_embeddings = relation_embeddings
        self.inverse_offset = inverse_offset

    def encode_queries(self, nodes: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        """Return the query vector of each `(node, directed relation)` pair."""
        sources = tf.gather(self.node_embeddings, nodes)
        return compute_queries(self.decoder, sources, tf.gather(self.relation_embeddings, relations))

    def score_queries(self, nodes: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        """Return scores of shape `(num_queries, num_nodes)` for each `(node, directed relation)` query."""
        return tf.matmul(self.encode_queries(nodes, relations), self.node_embeddings, transpose_b=True)

    def score_links(self, links: tf.Tensor) -> tf.Tensor:
        """Return for each of `(n, 3)` links the mean of its target's and its source's score."""
        source, relation, target = tf.unstack(links, 3, axis=1)
        forward = self.encode_queries(source, relation) * tf.gather(self.node_embeddings, target)
        inverse = self.encode_queries(target, relation + self.inverse_offset) * tf.gather(
            self.node_embeddings, source
        )
        return tf.reduce_sum(forward + inverse, axis=1) / 2


class DecoderScorer:
    """Adapts a `Decoder` to the `LinkScorer` protocol, which uses NumPy arrays."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.transposed_embeddings = decoder.node_embeddings.numpy().T

    def score_queries(self, nodes: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """See `LinkScorer.score_queries`."""
        return self.decoder.encode_queries(nodes, relations).numpy() @ self.transposed_embeddings

    def score_links(self, links: np.ndarray) -> np.ndarray:
        """See `LinkScorer.score_links`."""
        return self.decoder.score_links(links).numpy()
