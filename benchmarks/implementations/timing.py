"""Timing and reporting for the scripts that speed.py starts. The syntax must be valid in Python 3.11."""

import json
import resource
import sys
import time
from collections.abc import Callable, Sequence

ROUND_COUNT = 3
ROUND_SECONDS = 0.3

Function = Callable[[], object]


def read_job() -> dict:
    """Return the job that speed.py passes as JSON in the first command-line argument."""
    return json.loads(sys.argv[1])


def wait_for_gpu() -> None:
    """Wait for PyTorch's queued GPU kernels. tfmarkov's calls return host values, so they have waited."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def measure_seconds(function: Function, call_count: int = 1) -> float:
    """Return the mean duration of `call_count` calls of `function`."""
    wait_for_gpu()
    start_time = time.perf_counter()
    for _ in range(call_count):
        function()
    wait_for_gpu()
    return (time.perf_counter() - start_time) / call_count


def measure_rounds(function: Function, units_per_call: int = 1) -> list[float]:
    """Return the seconds per unit of work in each round of about `ROUND_SECONDS`, after a warm-up call."""
    function()
    call_count = max(round(ROUND_SECONDS / measure_seconds(function)), 1)
    return [measure_seconds(function, call_count) / units_per_call for _ in range(ROUND_COUNT)]


def select_fastest(functions: Sequence[Function]) -> Function:
    """Return the function with the shortest of `ROUND_COUNT` calls."""
    if len(functions) == 1:
        return functions[0]
    return min(functions, key=lambda function: min(measure_seconds(function) for _ in range(ROUND_COUNT)))


def print_results(**results: object) -> None:
    """Print `results` and the peak memory of this process as one line of JSON, which speed.py reads."""
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps({**results, "peak_gigabytes": peak_gigabytes}))
