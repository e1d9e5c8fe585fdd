"""How much training an ensemble's networks get."""

from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.settings import Settings
from tfmarkov.training.trainer import Trainer

# Estimates in seconds on two cores. Unlike measured times, they make a run without `time_limit` reproducible.
BASE_BUDGET = 14.0
BUDGET_PER_EDGE = 1.8e-4
TRACE_SECONDS = 1.5
FIT_SECONDS = 0.25
EPOCH_SECONDS = 0.002
SECONDS_PER_STATE_VALUE = 1.5e-8
SECONDS_PER_MESSAGE_VALUE = 1.3e-9
MAX_CACHED_ENTRIES = 1_000_000  # the states of a larger graph do not fit in the CPU's cache
CACHE_MISS_FACTOR = 2.5
VALIDATION_SHARE = 0.4  # the cost of validating after an epoch, relative to the epoch
DATABASE_BUDGET = 40.0
BUDGET_PER_DATABASE_EXAMPLE = 5e-3
SECONDS_PER_EXAMPLE_VALUE = 1.3e-6  # per unit of fanout and of width
EQUILIBRIUM_PASSES = 1.8  # its cost relative to that of an R-GCN
MIN_DATABASE_EXAMPLES = 2000
DATABASE_EXAMPLE_DIVISOR = 6


class Budget:
    """The time until the trainer's deadline or, if there is none, an amount that follows the graph's size."""

    def __init__(self, trainer: Trainer) -> None:
        graph = trainer.dataset.graph
        self.trainer = trainer
        self.spent = 0.0
        self.total = BASE_BUDGET + BUDGET_PER_EDGE * (len(graph.edges) + graph.num_nodes)
        if graph.relational is not None:
            self.total = DATABASE_BUDGET + BUDGET_PER_DATABASE_EXAMPLE * get_max_network_examples(graph)

    def can_afford(self, seconds: float, overrun_seconds: float = 0.0) -> bool:
        """Return whether `seconds` fit before the deadline, or else in the budget and the overrun."""
        if self.trainer.deadline.is_set:
            return seconds <= self.trainer.deadline.remaining_seconds
        return self.spent + seconds <= self.total + overrun_seconds


def get_max_network_examples(graph: Graph) -> int:
    """Return to how many examples a network is fitted at most. Those of a database each have a subgraph."""
    if graph.relational is None:
        return graph.num_nodes
    count = len(graph.split.train) + len(graph.split.validation)
    return min(count, max(MIN_DATABASE_EXAMPLES, count // DATABASE_EXAMPLE_DIVISOR))


def estimate_fit_seconds(graph: Graph, settings: Settings, epochs: float) -> float:
    """Return the time of a fit of a network that is already traced."""
    architecture = settings.architecture
    if graph.relational is not None:
        passes = 1 if architecture.prunes_graph else EQUILIBRIUM_PASSES
        example_seconds = SECONDS_PER_EXAMPLE_VALUE * settings.training.fanout * architecture.width * passes
        return FIT_SECONDS + epochs * get_max_network_examples(graph) * example_seconds
    spec = settings.task.get_encoder_spec(GraphSchema.from_graph(graph), architecture)
    values = settings.to_dict()
    width = architecture.width
    layers = (
        values.get("blocks", 1) * 2
        if values.get("layout") == "blocks"
        else architecture.num_stored_layers / 2
    )
    products = (architecture.depth or 4 / (1 - values.get("beta", 0)) ** 0.5) * values.get("blocks", 1)
    message_width = max(spec.output_dim, 8) if values.get("layout") == "scores" else width
    entries = len(graph.edges) * (4 if architecture.is_relational else 2) + graph.num_nodes
    feature_entries = 0 if graph.features is None else graph.features.size
    pass_seconds = SECONDS_PER_STATE_VALUE * graph.num_nodes * width * layers + SECONDS_PER_MESSAGE_VALUE * (
        entries * message_width * products + feature_entries * width / 4
    )
    if entries > MAX_CACHED_ENTRIES:
        pass_seconds *= CACHE_MISS_FACTOR
    if architecture.prunes_graph:
        pass_seconds *= GraphStatistics(graph).compute_receptive_share(architecture.depth or 0) / 2
    return FIT_SECONDS + epochs * (EPOCH_SECONDS + spec.passes_per_step * pass_seconds)
