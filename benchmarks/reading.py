"""Time `tfmarkov.load` on synthetic triples, beside rdflib's parse.

    python benchmarks/reading.py                      # a million triples, then ten million
    python benchmarks/reading.py 100000 1000000

Each measurement runs alone in a new process. rdflib parses only the first size.
The last column is the time as a multiple of the first row's.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BASE = "http://example.org/"
XSD = "http://www.w3.org/2001/XMLSchema#"
TRIPLES_PER_ENTITY = 8


def write_triples(path: Path, count: int) -> None:
    """Write `count` triples: a tenth numbers, a tenth text, and the rest links of 20 relations."""
    rng = random.Random(0)
    entity_count = max(count // TRIPLES_PER_ENTITY, 1)
    with path.open("w") as file:
        for number in range(count):
            if number % 10 == 0:
                rest = f'<{BASE}size> "{rng.randrange(10_000)}"^^<{XSD}integer>'
            elif number % 10 == 1:
                words = " ".join(f"word{rng.randrange(2000)}" for _ in range(3))
                rest = f'<{BASE}title> "{words}"@en'
            else:
                rest = f"<{BASE}link{rng.randrange(20)}> <{BASE}entity{rng.randrange(entity_count)}>"
            file.write(f"<{BASE}entity{number // TRIPLES_PER_ENTITY}> {rest} .\n")


def measure_reading(reader: str, path: Path) -> tuple[float, float]:
    """Return the seconds to read `path` after imports, and the peak memory of the process in GB."""
    read: Callable[[Path], object]
    if reader == "rdflib":
        import rdflib

        read = rdflib.Graph().parse
    else:
        import tfmarkov.preprocessing.pipeline

        read = tfmarkov.load
    start = time.perf_counter()
    read(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure_in_subprocess(reader: str, path: Path) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure_reading, (reader, path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[10**6, 10**7], help="numbers of triples")
    parser.add_argument("--no-rdflib", action="store_true", help="leave out the comparison")
    arguments = parser.parse_args()
    times: list[float] = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "triples.nt")
        for size in arguments.sizes:
            write_triples(path, size)
            seconds, peak = measure_in_subprocess("tfmarkov", path)
            times.append(seconds)
            print(f"tfmarkov {size:>12,} triples {seconds:7.2f} s {peak:5.2f} GB  {seconds / times[0]:.1f}x")
            if len(times) == 1 and not arguments.no_rdflib:
                rdflib_seconds, peak = measure_in_subprocess("rdflib", path)
                ratio = rdflib_seconds / seconds
                print(f"rdflib   {size:>12,} triples {rdflib_seconds:7.2f} s {peak:5.2f} GB  {ratio:.1f}x")


if __name__ == "__main__":
    main()
