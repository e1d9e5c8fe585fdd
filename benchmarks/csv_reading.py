"""The synthetic edge table of speed.py's CSV row, and NetworkX's time to read it."""

import multiprocessing
import random
import resource
import time
from pathlib import Path

EDGES_PER_NODE = 8


def write_table(path: Path, row_count: int) -> None:
    """Write a CSV file of `row_count` uniformly random edges."""
    rng = random.Random(0)
    node_count = row_count // EDGES_PER_NODE
    rows = (f"n{rng.randrange(node_count)},n{rng.randrange(node_count)}\n" for _ in range(row_count))
    path.write_text("source,target\n" + "".join(rows))


def measure_networkx(path: Path) -> tuple[float, float]:
    """Return the seconds to read `path` after imports, and the peak memory in GB, in a new process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure_read_edgelist, (path,))


def _measure_read_edgelist(path: Path) -> tuple[float, float]:
    import networkx  # only the measured process needs it

    start_time = time.perf_counter()
    networkx.read_edgelist(path, delimiter=",", data=False)
    seconds = time.perf_counter() - start_time
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
