"""How training scales out: on two jobs, and on four Dask workers. Either way it must give the model of one job."""

import resource
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import Client

from perf.bench import RERANKER, Bench, Cost, listening, progress, run
from perf.client import HOST
from perf.report import Target, megabytes, print_table
from reranker.storage.sqlite_journal import SqliteJournal

WORKERS = 4
MOST_MEMORY = 1.25  # Gigabytes in any one process: a quarter of what release 0.1 took for ten million events.


def two_jobs(bench: Bench) -> list[Target]:
    with Bench(bench.folder.parent, 2_000).copy() as folder:
        _train(folder)  # So that no timed run compiles kernels.
    with bench.copy() as folder:
        (one, model), (two, other) = (_train(folder, train_jobs=jobs) for jobs in (1, 2))
    rows = [(jobs, f"{cost.seconds:.1f} s", megabytes(cost.peak_bytes)) for jobs, cost in ((1, one), (2, two))]
    print_table(f"Training on {bench.events:,} events", ["Jobs", "Time", "Largest process"], rows)
    what, basis = f"`train` of {bench.events:,} events, two jobs", f"{one.seconds:.1f} and {two.seconds:.1f} s"
    return [
        Target(f"{what}: speed over one job's", one.seconds / two.seconds, "at least", 1.5, basis=basis),
        Target(f"{what}: models unlike one job's", int(model != other), "at most", 0, unit=""),
    ]


def on_dask(bench: Bench) -> list[Target]:
    with bench.copy() as folder:
        alone, model = _train(folder, train_jobs=1)
        with dask_cluster() as client:
            cost, other = _train(folder, dask_scheduler=client.scheduler.address)
            peaks = {"`train`": cost.peak_bytes} | cluster_peaks(client)
    rows = [*((name, megabytes(peak)) for name, peak in peaks.items()), ("`train` alone", megabytes(alone.peak_bytes))]
    print_table(f"Training on {bench.events:,} events with {WORKERS} Dask workers", ["Process", "Peak memory"], rows)
    what = f"`train` of {bench.events:,} events, {WORKERS} Dask workers"
    return [
        Target(f"{what}: largest process", max(peaks.values()) / 1e9, "at most", MOST_MEMORY, " GB"),
        Target(f"{what}: models unlike one job's", int(model != other), "at most", 0, unit=""),
    ]


@contextmanager
def dask_cluster() -> Iterator[Client]:
    """A scheduler and its workers, each a process in an empty folder of its own."""
    with ExitStack() as stack:

        def start(*command: object) -> int:
            dask = [sys.executable, "-m", "dask", *command]
            local = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
            folder = Path(stack.enter_context(TemporaryDirectory()))
            return stack.enter_context(listening(lambda port: [*dask, port, *local], folder)).port

        address = f"tcp://{HOST}:{start('scheduler', '--port')}"
        for _ in range(WORKERS):
            start("worker", address, "--nthreads", 1, "--no-nanny", "--memory-limit", 0, "--worker-port")
        client = stack.enter_context(Client(address))
        client.wait_for_workers(WORKERS)
        yield client


def cluster_peaks(client: Client) -> dict[str, int]:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)

    workers = {f"Worker {number}": size for number, size in enumerate(client.run(peak).values(), start=1)}
    return {"Scheduler": client.run_on_scheduler(peak)} | workers


def model_digest(folder: Path) -> bytes:
    """Of all that the latest generation holds but its manifest, which has the time."""
    with closing(SqliteJournal(folder / "reranker-data")) as journal:
        digest = sha256()
        for chunk in islice(journal.load_generation(journal.generations()[-1]), 1, None):
            digest.update(chunk)
    return digest.digest()


def _train(folder: Path, **settings: object) -> tuple[Cost, bytes]:
    progress(f"Training with {settings}")
    return run([*RERANKER, "train"], folder, **settings), model_digest(folder)
