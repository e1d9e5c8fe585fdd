import contextlib
import re
import shutil
import subprocess
import sys
import time

import httpx
import pytest
from starlette.testclient import TestClient

from tfmarkov.serving import create_app


@pytest.fixture(scope="session")
def saved_model_directory(tmp_path_factory):
    """A small SavedModel with every kind of input and output that the server handles."""
    import tensorflow as tf

    def look_up(node_id):
        known = node_id != "nobody"
        probabilities = tf.where(known[:, None], [[0.25, 0.75]], 0.0)
        return {"label": tf.where(known, node_id, ""), "probabilities": probabilities, "known": known}

    def divide(features, divisor):
        with tf.control_dependencies([tf.debugging.Assert(divisor >= 0, ["divisor must not be negative."])]):
            return {"prediction": features / tf.cast(divisor, tf.float32)}

    def regress(features, selected):
        prediction = tf.where(selected, tf.reduce_sum(features, axis=1), float("nan"))
        return {"prediction": prediction, "converged": tf.constant(True)}

    def trace(function, *specs):
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    strings, features = tf.TensorSpec([None], tf.string), tf.TensorSpec([None, 2], tf.float32)
    signatures = {
        "serving_default": trace(look_up, strings),
        "echo": trace(lambda node_id: {"id_bytes": node_id}, strings),
        "divide": trace(divide, features, tf.TensorSpec([], tf.int64)),
        "regress": trace(regress, features, tf.TensorSpec([None], tf.bool)),
    }
    directory = tmp_path_factory.mktemp("saved_model")
    tf.saved_model.save(tf.Module(), str(directory), signatures)
    return directory


@pytest.fixture
def run_directory(saved_model_directory, tmp_path):
    shutil.copytree(saved_model_directory, tmp_path / "run/serving/1")
    return tmp_path / "run"


@pytest.fixture(scope="module")
def client(saved_model_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    shutil.copytree(saved_model_directory, directory / "serving/1")
    with TestClient(create_app(directory)) as client:
        yield client


@pytest.fixture(scope="session")
def wait_until():
    def wait_until(condition, timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"The condition is false after {timeout_seconds} s."
            time.sleep(0.02)
        return result

    return wait_until


@pytest.fixture(scope="session")
def start_server(tmp_path_factory, wait_until):
    """Runs `serve_run` in a subprocess on a free loopback port. Yields the process and an HTTP client."""

    @contextlib.contextmanager
    def start_server(run_directory):
        log_path = tmp_path_factory.mktemp("server") / "server.log"
        script = "import sys; from tfmarkov.serving import serve_run; serve_run(sys.argv[1], port=0)"
        command = [sys.executable, "-c", script, run_directory]
        with log_path.open("w") as log, subprocess.Popen(command, stderr=log) as process:

            def find_url():
                assert process.poll() is None, log_path.read_text()
                return re.search(r"Listening on (http://127\.0\.0\.1:\d+)\n", log_path.read_text())

            try:
                with httpx.Client(base_url=wait_until(find_url)[1], timeout=60, trust_env=False) as client:
                    yield process, client
            finally:
                process.kill()

    return start_server
