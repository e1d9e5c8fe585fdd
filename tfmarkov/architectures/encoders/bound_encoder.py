"""An encoder together with the graph that it is trained on, and the tensors that are prepared from it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tfmarkov.architectures.base import Architecture
from tfmarkov.architectures.encoders.base import Encoder
from tfmarkov.architectures.encoders.batch import FullAdjacency, GraphBatch
from tfmarkov.data import Graph
from tfmarkov.errors import InputError, NotConvergedError
from tfmarkov.function_cache import FunctionCache
from tfmarkov.sampling.base import FullGraphSampler, Sampler
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_arrays, convert_graph, convert_later_graph
from tfmarkov.sampling.neighbor_sampler import NeighborSampler

if TYPE_CHECKING:
    from tfmarkov.sampling.temporal_sampler import TemporalSampler

MAX_CACHED_PRUNED_BATCHES = 2  # the training and the validation batch of the latest fit
MAX_SUBGRAPHS_PER_BATCH = 4096
MAX_EXAMPLES_PER_BATCH = 32_768

NOT_CONVERGED_MESSAGE = (
    "The equilibrium solver cannot reach `tolerance`. The weights may not be finite, or `beta` may be too "
    "close to 1 for float32. Lower `learning_rate` or `beta`, or raise `tolerance`."
)

type Converged = tf.Tensor | None  # as `EncoderOutput.converged`


class BoundEncoder:
    """Prepares the batches of one graph for one encoder, and caches them.

    It is not a Keras layer, so Keras neither tracks nor saves what it holds.

    Args:
        layer: The encoder.
        architecture: The encoder's config.
        fanout: The `fanout` setting. If positive, training samples subgraphs, and inference is chunked.

    Attributes:
        functions: The traced functions of the model that owns the encoder.
    """

    def __init__(self, layer: Encoder, architecture: Architecture, fanout: int) -> None:
        self.layer = layer
        self.functions = FunctionCache()
        self._graph: Graph | None = None
        self._full_batch: GraphBatch | None = None
        self._full_adjacency: FullAdjacency | None = None
        self._pruned_batches: dict[bytes, GraphBatch] = {}
        self._full_graph_functions: dict[str, Callable[[], tuple[tf.Tensor, Converged]]] = {}
        self._results: dict[str, tf.Tensor] | None = None
        self.set_sampling(architecture, fanout)

    @property
    def has_graph(self) -> bool:
        """Whether `set_graph` was called."""
        return self._graph is not None

    @property
    def graph(self) -> Graph:
        """The training graph."""
        if self._graph is None:
            raise InputError(
                "This model was made from a config whose graph is not in this process. Store models with "
                "`model.save`, and open them with `keras.saving.load_model`."
            )
        return self._graph

    def set_graph(self, graph: Graph) -> None:
        """Set the training graph. Call it once."""
        self._graph = graph

    def set_sampling(self, architecture: Architecture, fanout: int) -> None:
        """Set the settings from which the sampler is created on first use."""
        self.fanout = fanout
        self._sampling_config = architecture.get_sampling_config(fanout) if fanout else None
        self._sampler: Sampler | None = None

    def clear_functions(self, run_eagerly: bool) -> None:
        """Discard all traced functions."""
        self.functions = FunctionCache(run_eagerly)
        self._full_graph_functions = {}

    def sample_subgraph(self, nodes: np.ndarray, rng: np.random.Generator) -> GraphTensors | None:
        """Return the subgraph for a training step on `nodes`, or `None` for the full graph."""
        if self._sampler is None:
            config = self._sampling_config
            if self.graph.relational is not None:
                self._sampler = self._make_temporal_sampler(self.graph)
            else:
                self._sampler = FullGraphSampler() if config is None else NeighborSampler(self.graph, config)
        return self._sampler.sample_subgraph(nodes, rng)

    def map_examples(
        self, function: Callable[[GraphBatch], tuple[tf.Tensor, Converged]], graph: Graph, nodes: np.ndarray
    ) -> np.ndarray:
        """Return the rows of the result of `function` for `nodes`, which are examples from a database."""
        if graph.relational is None or self.graph.relational is None or graph.encoders != self.graph.encoders:
            raise InputError("The graph's inputs are not the model's. Read it with `like=model.graph`.")
        sampler = self._make_temporal_sampler(graph)
        distinct_nodes, positions = np.unique(nodes, return_inverse=True)
        chunk_size = MAX_SUBGRAPHS_PER_BATCH if sampler.fanout else MAX_EXAMPLES_PER_BATCH
        results = []
        for chunk in np.array_split(distinct_nodes, len(distinct_nodes) // chunk_size + 1):
            batch = self.layer.prepare_batch(convert_arrays(sampler.sample_subgraph(chunk)))
            results.append(self.run_until_converged(functools.partial(function, batch)).numpy())
        return np.concatenate(results)[positions]

    def get_full_batch(self, graph: Graph | None = None) -> GraphBatch:
        """Return the unpruned batch of the training graph, or of a later `graph` that is matched by name."""
        if graph is not None and graph is not self.graph:
            return self.layer.prepare_batch(convert_later_graph(graph, self.graph), chunked=bool(self.fanout))
        if self._full_batch is None:
            self._full_batch = self._prepare_batch(None)
        return self._full_batch

    def get_pruned_batch(self, nodes: np.ndarray) -> GraphBatch:
        """Return the batch that computes `nodes` only. Pruning costs more than one full forward pass."""
        key = nodes.tobytes()
        if key not in self._pruned_batches:
            if len(self._pruned_batches) == MAX_CACHED_PRUNED_BATCHES:
                del self._pruned_batches[next(iter(self._pruned_batches))]
            self._pruned_batches[key] = self.layer.precompute_aggregation(
                self._prepare_batch(tf.constant(nodes))
            )
        return self._pruned_batches[key]

    def run_inference(
        self,
        name: str,
        function: Callable[[GraphBatch], tuple[tf.Tensor, Converged]],
        graph: Graph | None = None,
    ) -> tf.Tensor:
        """Return the first result of `function` on the full batch of `graph`, with all solves converged.

        On the training graph, `function` is traced once and cached under `name`.
        """
        if graph is not None and graph is not self.graph:
            batch = self.get_full_batch(graph)
            return self.run_until_converged(lambda: function(batch))
        if name not in self._full_graph_functions:
            self._full_graph_functions[name] = self.functions.bind_data(name, function, self.get_full_batch())
        results = {} if self._results is None else self._results
        if name not in results:
            results[name] = self.run_until_converged(self._full_graph_functions[name])
        return results[name]

    @contextlib.contextmanager
    def reuse_results(self) -> Iterator[None]:
        """Run each inference on the training graph once. No weight may change within this context."""
        self._results = {}
        try:
            yield
        finally:
            self._results = None

    def run_until_converged[Result](self, function: Callable[[], tuple[Result, Converged]]) -> Result:
        """Call `function`, and again without the iteration limit if a solve missed its tolerance.

        Raises:
            NotConvergedError: If a solve misses its tolerance in the second call too.
        """
        result, converged = function()
        if converged is None or converged:
            return result
        with self.layer.lift_iteration_limit():
            result, converged = function()
        if not converged:
            raise NotConvergedError(NOT_CONVERGED_MESSAGE)
        return result

    def _make_temporal_sampler(self, graph: Graph) -> TemporalSampler:
        from tfmarkov.sampling.temporal_sampler import TemporalSampler  # imports pandas

        return TemporalSampler(graph, self.layer.get_database_fanout(self.fanout))

    def _prepare_batch(self, nodes: tf.Tensor | None) -> GraphBatch:
        graph = self.graph
        with tf.init_scope():
            batch = self.layer.prepare_batch(
                convert_graph(graph)
                if graph.relational is None
                else convert_arrays(
                    self._make_temporal_sampler(graph).sample_subgraph(np.arange(graph.num_nodes))
                ),
                nodes,
                full_adjacency=self._full_adjacency,
                chunked=bool(self.fanout) and graph.relational is None,
            )
        self._full_adjacency = batch.full_adjacency
        return batch
