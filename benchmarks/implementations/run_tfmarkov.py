"""Times one case of speed.py with tfmarkov, and writes the graph and the initial weights for the peers."""

import functools
import tempfile

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import ArrayLike
from timing import ROUND_COUNT, measure_rounds, measure_seconds, print_results, read_job

import tfmarkov
from tfmarkov.layers import GCNConv
from tfmarkov.settings import resolve_settings
from tfmarkov.training.model_cache import ModelCache

JOB = read_job()


def load_graph() -> tfmarkov.Graph:
    """Return the job's data set. A number is the node count of a synthetic graph.

    That graph has the edges and the training nodes per node of ogbn-arxiv. For R-GCN it has 20 relations, no
    features and 5,000 training nodes.
    """
    if isinstance(JOB["data"], str):
        return tfmarkov.load(JOB["data"])
    rng = np.random.default_rng(0)
    num_nodes = JOB["data"]
    # Squaring skews the in-degrees.
    edges = (num_nodes * rng.random((num_nodes * 117 // 17, 2)) ** [1, 2]).astype(int)
    if JOB["kind"] == "rgcn":
        return tfmarkov.Graph(
            edges,
            edge_types=rng.integers(20, size=len(edges)),
            relations=[f"r{index}" for index in range(20)],
            labels=np.concatenate([rng.integers(10, size=5000), np.full(num_nodes - 5000, -1)]),
            numeric_labels=False,
            splits=[tfmarkov.Split(np.arange(5000))],
        )
    return tfmarkov.Graph(
        edges,
        features=rng.standard_normal((num_nodes, 128), np.float32),
        labels=rng.integers(40, size=num_nodes),
        numeric_labels=False,
        splits=[tfmarkov.Split(rng.permutation(num_nodes)[: num_nodes * 91 // 170])],
    )


def write_peer_inputs(graph: tfmarkov.Graph, **arrays: ArrayLike) -> None:
    """Write `graph`, its training and validation examples, and `arrays` to the job's `inputs_path`."""
    edges = graph.get_directed_edges()
    arrays["source"] = edges.source
    arrays["target"] = edges.target
    arrays["relation"] = edges.relation
    arrays["num_nodes"] = graph.num_nodes
    arrays["train_examples"], arrays["train_labels"] = graph.train
    if graph.validation:
        arrays["validation_examples"], arrays["validation_labels"] = graph.validation
    if graph.features is not None:
        arrays["features"] = graph.features.toarray() if sp.issparse(graph.features) else graph.features
    np.savez(JOB["inputs_path"], **{name: np.asarray(array) for name, array in arrays.items()})


def get_peer_weights(model: tfmarkov.NodeClassifier) -> dict[str, keras.Variable]:
    """Return the weights with which a peer initializes its copy of `model`."""
    encoder = model.encoder
    weights = {"output_kernel": encoder.output_layer.kernel}
    if encoder.input_layer.embeddings is None:
        weights["input_kernel"] = encoder.input_layer.kernel
    else:
        weights["input_kernel"] = encoder.input_layer.embeddings.kernel
        weights["embedding_keys"] = encoder.input_layer.embeddings.keys
    if JOB["kind"] in ("scores", "states"):
        weights["transitions"] = encoder.equilibria[0].transitions
    return weights


def benchmark_classifier() -> None:
    """Time inference, tracing and an epoch of a `NodeClassifier`."""
    graph = load_graph()
    epochs = JOB["epochs"]
    model = tfmarkov.NodeClassifier(graph, seed=0, **JOB["settings"])
    is_on_gpu = JOB["device"] == "GPU"
    model.compile(jit_compile=is_on_gpu)
    write_peer_inputs(model.graph, **get_peer_weights(model))
    initial_loss = model.evaluate(*graph.train, verbose=0, return_dict=True)["task_loss"]

    def measure_step(**fit_options: int) -> float:
        model.reinitialize(model.settings)  # the solver needs more iterations as training proceeds
        return measure_seconds(lambda: model.fit(*graph.train, verbose=0, **fit_options)) / epochs

    timings = {}
    timings["inference"] = measure_rounds(lambda: model.predict(np.arange(graph.num_nodes)))
    timings["tracing"] = [measure_seconds(lambda: model.fit(*graph.train, verbose=0))]
    timings["epoch"] = [measure_step(epochs=epochs) for _ in range(ROUND_COUNT)]
    if JOB["kind"] == "gcn" and JOB["data"] == "cora" and not is_on_gpu:
        model.compile(steps_per_execution=epochs)
        measure_step(steps_per_epoch=epochs)  # traces the loop
        timings["multi_step"] = [measure_step(steps_per_epoch=epochs) for _ in range(ROUND_COUNT)]
    if is_on_gpu:
        model.compile(jit_compile=False)
        timings["tracing_without_xla"] = [measure_seconds(lambda: model.fit(*graph.train, verbose=0))]
        timings["epoch_without_xla"] = [measure_step(epochs=epochs) for _ in range(ROUND_COUNT)]
    print_results(initial_score=initial_loss, settings=model.settings.to_dict(), **timings)


def benchmark_functional_model() -> None:
    """Time an epoch of a Keras Functional model of two `GCNConv` layers."""
    graph = load_graph()
    settings = JOB["settings"]
    epochs = JOB["epochs"]

    features = keras.Input((graph.num_features,), sparse=True)
    adjacency = keras.Input((None,), sparse=True)
    input_layer = GCNConv(settings["width"], "relu")
    output_layer = GCNConv(len(graph.classes))
    hidden = input_layer([features, adjacency])
    hidden = keras.layers.Dropout(settings["dropout"])(hidden)
    model = keras.Model([features, adjacency], output_layer([hidden, adjacency]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(settings["learning_rate"]), loss)
    write_peer_inputs(graph, input_kernel=input_layer.kernel, output_kernel=output_layer.kernel)

    matrices = (sp.csr_array(graph.features).toarray(), graph.adjacency().toarray())
    inputs = tuple(map(tf.sparse.from_dense, matrices))
    is_training_node = np.isin(np.arange(graph.num_nodes), graph.split.train)
    sample_weight = (is_training_node * graph.num_nodes / len(graph.split.train)).astype(np.float32)
    dataset = tf.data.Dataset.from_tensors((inputs, graph.labels, sample_weight)).repeat()
    initial_loss = float(loss(graph.labels, model(inputs), sample_weight))

    fit_model = functools.partial(model.fit, dataset, verbose=0, shuffle=False)
    epochs_per_call = epochs // 4
    epoch = measure_rounds(lambda: fit_model(epochs=epochs_per_call, steps_per_epoch=1), epochs_per_call)
    model.compile(keras.optimizers.Adam(settings["learning_rate"]), loss, steps_per_execution=epochs)
    multi_step = measure_rounds(lambda: fit_model(steps_per_epoch=epochs), epochs)
    print_results(initial_score=initial_loss, settings=settings, epoch=epoch, multi_step=multi_step)


class TargetAccuracyStopping(keras.callbacks.Callback):
    """Stops training when the validation accuracy reaches the job's `target_accuracy`."""

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        self.model.stop_training = logs["val_accuracy"] >= JOB["target_accuracy"]


def benchmark_time_to_accuracy() -> None:
    """Time ten runs, each until it reaches the target accuracy or 300 epochs."""
    graph = load_graph()
    models = ModelCache(graph)
    settings = resolve_settings(graph, JOB["settings"])
    successes = []

    def train_models() -> None:
        for seed in range(10):
            model = models.get_initialized_model(settings.replace(seed=seed))
            callbacks = [TargetAccuracyStopping()]
            model.fit(
                *graph.train, validation_data=graph.validation, epochs=300, callbacks=callbacks, verbose=0
            )
            successes.append(model.stop_training)

    total_seconds = measure_seconds(train_models)
    write_peer_inputs(graph)
    print_results(total=[total_seconds], success_count=sum(successes), settings=settings.to_dict())


def benchmark_link_predictor() -> None:
    """Time the ranking of the test links, and an epoch of a `LinkPredictor`."""
    graph = load_graph()
    model = tfmarkov.LinkPredictor(graph, seed=0, **JOB["settings"])
    model.compile()
    write_peer_inputs(
        graph,
        node_embeddings=model.compute_embeddings(),
        relation_embeddings=model.head.relation_embeddings,
        test_examples=graph.links.test,
    )
    task = model.settings.task
    dataset = task.make_dataset(model.graph)
    test_examples = dataset.examples.take_rows(dataset.get_split(0).test)
    initial_mrr = task.compute_metrics(model, test_examples)["mrr"]
    ranking = [measure_seconds(lambda: task.compute_metrics(model, test_examples))]
    epoch = measure_rounds(lambda: model.fit(*graph.train, verbose=0))
    print_results(initial_score=initial_mrr, settings=model.settings.to_dict(), epoch=epoch, ranking=ranking)


def benchmark_trained_model() -> None:
    """Time the operations on a trained model, and the trials of a search."""
    graph = load_graph()
    model = tfmarkov.train(graph, layout="scores", epochs=50).model
    timings = {}
    with tempfile.TemporaryDirectory() as export_directory:
        timings["export"] = [measure_seconds(lambda: model.export(export_directory))]
        signature = tf.saved_model.load(export_directory).signatures["serving_default"]
        node_ids = tf.constant(["7"])
        timings["lookup"] = measure_rounds(lambda: signature(node_id=node_ids))
    timings["predict"] = measure_rounds(lambda: tfmarkov.predict(model))
    timings["embed"] = measure_rounds(lambda: tfmarkov.embed(model))
    trials = tfmarkov.tune(graph, markov="none", depth=2, width=16, trials=6).metrics["trials"]
    timings["trial"] = [trial["seconds"] for trial in trials]
    timings["explain"] = measure_rounds(lambda: tfmarkov.explain(model, "7"))
    print_results(**timings)


BENCHMARK_BY_KIND = {
    "functional": benchmark_functional_model,
    "appnp": benchmark_time_to_accuracy,
    "links": benchmark_link_predictor,
    "trained_model": benchmark_trained_model,
}

if __name__ == "__main__":
    if JOB["device"] == "CPU":
        tf.config.set_visible_devices([], "GPU")
    run_benchmark = BENCHMARK_BY_KIND.get(JOB["kind"], benchmark_classifier)
    run_benchmark()
