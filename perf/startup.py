"""Time `--help`, a server's start and its first requests, and see whether any of those compiles a kernel."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from unittest.mock import patch

from perf import routes
from perf.bench import RERANKER, Bench, Running, progress, run, serve
from perf.client import RERANKED, Timing, drive, encode
from perf.report import Target, faults, ms, print_table


def measure(bench: Bench) -> list[Target]:
    commands = [sys.executable, "-c", "pass"], [*RERANKER, "--help"]
    rounds = [[run(command, Path.cwd()).seconds for command in commands] for _ in range(9)]
    bare, helped = map(min, zip(*rounds, strict=True))

    rows: list[tuple[str, ...]] = []
    with _started(bench, "Kernels cached", rows):
        pass
    progress("Starting without cached kernels")
    with TemporaryDirectory() as kernels, patch.dict(os.environ, NUMBA_CACHE_DIR=kernels):
        # With nothing cached, each compilation leaves a file, which shows when it happened.
        with _started(bench, "Nothing cached", rows) as (worker, opened):
            timing = Timing()
            for stream, case in enumerate(routes.cases()):
                timing += drive(worker.port, [next(case.requests(bench.world, stream))], case.expected, connections=1)
        compiled = {file.name: file.stat().st_mtime for file in Path(kernels).rglob("*.nbc")}
    if not compiled:
        raise RuntimeError("No kernel was cached, so compilation cannot be seen.")
    late = sorted(name for name, written in compiled.items() if written > opened)

    print_table("Start-up", ["", "Until the port opens", "First rerank", "Second", "Wrong"], rows)
    basis = ", ".join([f"{len(compiled)} in all; each route and method asked once, {faults(timing)} wrongly", *late])
    return [
        Target("`--help`, over `python -c pass`", helped / bare, "at most", 10, basis=f"{ms(helped)} and {ms(bare)}"),
        Target("Kernels compiled after the port opens", len(late), "at most", 0, "", basis, len(timing.wrong)),
    ]


@contextmanager
def _started(bench: Bench, name: str, rows: list[tuple[str, ...]]) -> Iterator[tuple[Running, float]]:
    """Add a row for a server's start, and give the server with the time at which its port opened."""
    bodies = bench.world.requests()
    requests = [encode("/_rerank", next(bodies)) for _ in range(2)]
    with bench.copy() as folder:
        started = time()
        with serve(folder) as worker:
            opened = time()
            timing = drive(worker.port, requests, RERANKED, connections=1)
            rows.append((name, f"{opened - started:.1f} s", *map(ms, timing.latencies), faults(timing)))
            yield worker, opened
