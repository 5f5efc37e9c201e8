"""Time `--help`, a server's start and its first requests, and see whether any of those compiles a kernel.

`python -m perf.startup [CHECKOUT]...` times only the demo's first start, in each checkout of the project.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from unittest.mock import patch

import click

from perf import routes
from perf.bench import RERANKER, ROOT, Bench, Running, listening, progress, run, serve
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
    print_first_starts([ROOT], rounds=1)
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


def print_first_starts(checkouts: Sequence[Path], rounds: int) -> None:
    """The checkouts take turns, and each one's quickest start counts."""
    taken = [[_first_start(checkout) for checkout in checkouts] for _ in range(rounds)]
    best = [min(starts) for starts in zip(*taken, strict=True)]
    rows = [
        (checkout.name, f"{seconds:.1f} s", f"{seconds / best[0][0]:.2f}", f"{cpu_seconds:.1f} s")
        for checkout, (seconds, cpu_seconds) in zip(checkouts, best, strict=True)
    ]
    print_table("The demo's first start", ["Checkout", "Until its first reply", "Over the first", "CPU time"], rows)


def _first_start(checkout: Path) -> tuple[float, float]:
    """With no kernel cached and no data. Returns the seconds on the clock and on the processors."""
    request = encode("/_rerank", {"query": "release", "hits": [{"_id": "release-train"}, {"_id": "payment-run"}]})
    with TemporaryDirectory() as folder:
        places = f"PYTHONPATH={checkout}", f"NUMBA_CACHE_DIR={folder}/kernels", f"TMPDIR={folder}"
        started = time()
        with listening(lambda port: ["env", *places, *RERANKER, "demo", "--port", port], Path(folder)) as demo:
            if wrong := drive(demo.port, [request], RERANKED, connections=1).wrong:
                raise RuntimeError(f"The demo in {checkout} did not rerank: {wrong[0]!r}")
            return time() - started, sum(sum(process.cpu_times()[:4]) for process in demo.processes)


@click.command()
@click.argument("checkouts", nargs=-1, type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(checkouts: Sequence[Path], rounds: int) -> None:
    """Time `reranker demo` from nothing to its first reply, in this checkout or in each of CHECKOUTS."""
    print_first_starts(checkouts or [ROOT], rounds)


if __name__ == "__main__":
    main()
