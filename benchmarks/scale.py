"""Measures time and memory on synthetic knowledge graphs. Each measurement runs in its own process.

python benchmarks/scale.py am [MARKOV ...]   # a complete run at the size of AM, with default settings
python benchmarks/scale.py growth [PLOT]     # an epoch at 100,000, 1 million and 10 million triples
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from synthetic import AM_SIZES, make_knowledge_graph

import tfmarkov
from tfmarkov.reports.figures import make_figure
from tfmarkov.settings.memory import estimate_peak_bytes

TRIPLE_COUNTS = (10**5, 10**6, 10**7)
TRIPLES_PER_NODE = 3.6
TRIPLES_PER_LABEL = 500
SETTINGS_BY_MODE = {
    "R-GCN, whole graph": {"markov": "none", "fanout": 0},
    "equilibrium, whole graph": {"fanout": 0, "memory": 100},
    "equilibrium, samples": {"fanout": 10},
}


class EpochMeasurement(NamedTuple):
    """The median duration of an epoch, the measured peak memory, and the estimate for a complete run."""

    seconds: float
    peak_gigabytes: float
    estimated_gigabytes: float


def get_peak_gigabytes() -> float:
    """Return the peak resident memory of this process."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def run_in_new_process[T](function: Callable[..., T], *arguments: object) -> T:
    """Return `function(*arguments)`, computed in a new process so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def benchmark_complete_run(markov: str) -> str:
    """Train and export the architecture `markov` on a graph of AM's size, and return a line of results.

    Raises:
        RuntimeError: If the SavedModel's test accuracy differs from the run's.
    """
    import tensorflow as tf  # the parent process does not need it

    graph = make_knowledge_graph(**AM_SIZES)
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory() as run_directory:
        result = tfmarkov.train(graph, markov=markov, out=run_directory)
        minutes = (time.perf_counter() - start_time) / 60
        peak_gigabytes = get_peak_gigabytes()

        export_directory = Path(run_directory, "serving", "1")
        saved_model = tf.saved_model.load(str(export_directory))
        test_nodes, test_labels = graph.test
        outputs = saved_model.signatures["serving_default"](node_id=tf.constant(graph.ids[test_nodes]))
        program_bytes = (export_directory / "saved_model.pb").stat().st_size

    test_accuracy = result.metrics["test"]["mean"]
    served_accuracy = np.mean(np.argmax(outputs["probabilities"], axis=1) == test_labels)
    if served_accuracy != test_accuracy:
        raise RuntimeError(f"The SavedModel's accuracy must be {test_accuracy}. Received: {served_accuracy}.")
    settings = result.model.settings
    validation_accuracy = result.metrics["validation"]["mean"]
    majority_accuracy = result.metrics["baselines"]["commonest_class"]["mean"]
    estimated_gigabytes = estimate_peak_bytes(graph, settings) / 1e9
    return (
        f"{markov}, fanout {settings.training.fanout}: validation {validation_accuracy:.3f}, "
        f"test {test_accuracy:.3f}, majority class {majority_accuracy:.3f}, {minutes:.1f} min, "
        f"{peak_gigabytes:.1f} GB (estimate {estimated_gigabytes:.1f}), "
        f"saved_model.pb {program_bytes / 1000:.0f} kB"
    )


def measure_epoch(num_triples: int, settings: Mapping[str, object]) -> EpochMeasurement:
    """Train a model with `settings` on a graph of `num_triples` edges. The first epoch is not timed."""
    import keras  # the parent process does not need it

    graph = make_knowledge_graph(
        num_nodes=int(num_triples / TRIPLES_PER_NODE),
        num_triples=num_triples,
        num_relations=AM_SIZES["num_relations"],
        num_labeled=num_triples // TRIPLES_PER_LABEL,
    )
    model = tfmarkov.NodeClassifier(graph, seed=0, **settings)
    model.compile()
    end_times = []
    timer = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: end_times.append(time.perf_counter()))
    epochs = 3 if num_triples == TRIPLE_COUNTS[-1] else 8
    model.fit(*graph.train, epochs=epochs, callbacks=[timer], verbose=0)
    return EpochMeasurement(
        seconds=float(np.median(np.diff(end_times))),
        peak_gigabytes=get_peak_gigabytes(),
        estimated_gigabytes=estimate_peak_bytes(graph, model.settings) / 1e9,
    )


def benchmark_growth(plot_path: str) -> None:
    """Print a Markdown row for each mode, and plot time and memory against the number of triples."""
    figure, (time_axes, memory_axes) = make_figure(2, width=5)
    for mode, settings in SETTINGS_BY_MODE.items():
        results = [run_in_new_process(measure_epoch, count, settings) for count in TRIPLE_COUNTS]
        cells = [
            f"{result.seconds:.3g} s, {result.peak_gigabytes:.1f} GB ({result.estimated_gigabytes:.1f})"
            for result in results
        ]
        print(f"| {mode} | {' | '.join(cells)} |", flush=True)
        time_axes.loglog(TRIPLE_COUNTS, [result.seconds for result in results], "o-", label=mode)
        memory_axes.loglog(TRIPLE_COUNTS, [result.peak_gigabytes for result in results], "o-", label=mode)
    time_axes.set(xlabel="triples (synthetic)", ylabel="seconds per epoch")
    memory_axes.set(xlabel="triples (synthetic)", ylabel="peak GB")
    time_axes.legend(frameon=False)
    figure.savefig(plot_path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    am_parser = commands.add_parser("am")
    am_parser.add_argument("markov", nargs="*", default=["none", "equilibrium"], help="the architectures")
    growth_parser = commands.add_parser("growth")
    growth_parser.add_argument("plot", nargs="?", default="scale.png", help="the path of the plot")
    arguments = parser.parse_args()
    if arguments.command == "growth":
        benchmark_growth(arguments.plot)
    else:
        for markov in arguments.markov:
            print(run_in_new_process(benchmark_complete_run, markov), flush=True)


if __name__ == "__main__":
    main()
