"""Measures the latency and throughput of look-ups on `tfmarkov serve`, over loopback.

    python benchmarks/serving.py RUN_DIR

Each client has one persistent connection, and sends a request when it has read the previous response.
The clients share the machine with the server. A row ends at `--requests` or `--seconds`.
"""

import argparse
import contextlib
import http.client
import json
import math
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tfmarkov

SERVER_SCRIPT = "import sys; from tfmarkov.serving import serve_run; serve_run(sys.argv[1], port=0)"
TIMEOUT_SECONDS = 120


@contextlib.contextmanager
def start_server(run_directory: Path) -> Iterator[int]:
    """Starts the server on a free loopback port, and yields that port."""
    command = [sys.executable, "-c", SERVER_SCRIPT, str(run_directory)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        startup_timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        startup_timer.start()
        try:
            log = ""
            for line in process.stderr or ():
                log += line
                if match := re.search(r"Listening on http://127\.0\.0\.1:(\d+)", line):
                    startup_timer.cancel()
                    yield int(match[1])
                    return
            raise SystemExit(f"The server did not start:\n{log}")
        finally:
            startup_timer.cancel()
            process.kill()


def run_client(port: int, body: bytes, request_count: int, deadline: float) -> list[float]:
    """Returns the latency of each request in seconds."""
    latencies = []
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        for _ in range(request_count):
            start_time = time.perf_counter()
            connection.request("POST", "/v2/models/tfmarkov/infer", body)
            response = connection.getresponse()
            content = response.read()
            latencies.append(time.perf_counter() - start_time)
            if response.status != 200:
                raise SystemExit(f"Expected status 200; received {response.status}: {content.decode()}")
            if time.perf_counter() > deadline:
                break
    return latencies


def measure_load(port: int, body: bytes, client_count: int, request_count: int, seconds: float) -> str:
    """Returns the table cells: request count, median and p99 latency, and requests per second."""
    run_client(port, body, 20, time.perf_counter() + seconds)  # Warm-up.
    start_time = time.perf_counter()
    arguments = port, body, math.ceil(request_count / client_count), start_time + seconds
    with ThreadPoolExecutor(client_count) as executor:
        futures = [executor.submit(run_client, *arguments) for _ in range(client_count)]
    elapsed_seconds = time.perf_counter() - start_time
    latencies = np.concatenate([future.result() for future in futures])
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    return f"{len(latencies)} | {median:.2f} | {p99:.2f} | {len(latencies) / elapsed_seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_directory", type=Path, metavar="RUN_DIR")
    parser.add_argument("--requests", type=int, default=5000, help="requests per row (default: 5000)")
    parser.add_argument("--seconds", type=float, default=10, help="time limit per row (default: 10)")
    options = parser.parse_args()
    node_ids = tfmarkov.load_run(options.run_directory).graph.ids
    with start_server(options.run_directory) as port:
        print("| ids per request | clients | requests | median, ms | p99, ms | requests per second |")
        print("| --- | --- | --- | --- | --- | --- |")
        for id_count in (1, 1000):
            data = np.resize(node_ids, id_count).tolist()
            tensor = {"name": "node_id", "shape": [id_count], "datatype": "BYTES", "data": data}
            body = json.dumps({"inputs": [tensor]}).encode()
            for client_count in (1, 32):
                cells = measure_load(port, body, client_count, options.requests, options.seconds)
                print(f"| {id_count} | {client_count} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
