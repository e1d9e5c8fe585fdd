"""The jobs of `test_distribution.py`. Each needs a process, because TensorFlow fixes its devices once."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys

import numpy as np

import tfmarkov
from tests.helpers import make_community_graph

SIOCSIFFLAGS = 0x8914
IFF_UP = 1
DETERMINISTIC_SETTINGS = {"seed": 0, "dropout": 0.0, "input_dropout": 0.0, "width": 8}
CASES = [
    (
        "NodeClassifier",
        make_community_graph(),
        {"markov": "none", "fanout": 100, "model": "rgcn", "identity": "nodes", "l2": 0.0},
    ),
    ("NodeClassifier", make_community_graph(), {"layout": "states", "training_tolerance": 1e-6}),
    ("LinkPredictor", make_community_graph(num_relations=2), {"training_tolerance": 1e-6}),
]


def compute_weight_update(strategy, class_name, graph, settings):
    """Return the negative gradient, from one SGD step at rate 1. Seven examples divide unevenly."""
    import keras

    with strategy.scope():
        model = getattr(tfmarkov, class_name)(graph, **DETERMINISTIC_SETTINGS, **settings)
        model.compile(keras.optimizers.SGD(1.0))
    initial_weights = [weight.numpy() for weight in model.trainable_weights]
    x, y = model.graph.train
    model.fit(x[:7], y[:7], batch_size=7, verbose=0)
    pairs = zip(model.trainable_weights, initial_weights, strict=True)
    return np.concatenate([np.ravel(new.numpy() - old) for new, old in pairs])


def assert_updates_match_one_device(strategy, cases):
    import tensorflow as tf

    for case in cases:
        expected = compute_weight_update(tf.distribute.get_strategy(), *case)
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(
            compute_weight_update(strategy, *case), expected, atol=1e-5, err_msg=str(case[2])
        )
    print("updates match", flush=True)


def run_on_two_devices():
    import tensorflow as tf

    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    assert_updates_match_one_device(strategy, CASES)
    graph = make_community_graph(360)
    result = tfmarkov.train(graph, strategy=strategy, layout="scores", batch_size=50, epochs=10)
    assert result.metrics["test"]["mean"] > 0.8


def run_worker(out, role):
    from tfmarkov.training import callbacks, distribution

    def kill_at_epoch_4(callback, epoch, logs):
        if epoch == 4:
            os.kill(os.getpid(), signal.SIGKILL)

    if role == "killed":
        callbacks.ProgressBar.on_epoch_end = kill_at_epoch_4
    graph = make_community_graph(360)
    result = tfmarkov.train(graph, out=out, markov="none", batch_size=50, epochs=12, checkpoint_seconds=0)
    assert result.metrics["test"]["mean"] > 0.8
    assert (result.out is not None) == (role == "chief")
    assert_updates_match_one_device(distribution.get_cluster_strategy(), CASES[:2])


def run_cluster(out):
    """Start two workers, kill them during training, and start them again. Needs its own network namespace."""

    def start_worker(index, role):
        config = {
            "cluster": {"worker": ["127.0.0.1:23456", "127.0.0.1:23457"]},
            "task": {"type": "worker", "index": index},
        }
        code = f"from tests.training.distributed_jobs import run_worker; run_worker({out!r}, {role!r})"
        environment = os.environ | {"TF_CONFIG": json.dumps(config)}
        return subprocess.Popen([sys.executable, "-c", code], env=environment)

    with socket.socket() as handle:  # the loopback interface of a new namespace is down
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    workers = [start_worker(0, "chief"), start_worker(1, "killed")]
    try:
        assert workers[1].wait(timeout=240) == -signal.SIGKILL
        workers[0].kill()
        workers[0].wait()
        workers = [start_worker(0, "chief"), start_worker(1, "worker")]
        assert [worker.wait(timeout=150) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
