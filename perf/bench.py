"""Simulated worlds, kept on disk once trained, and the real processes that work on them. All listen on loopback."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import msgspec
import psutil

from perf.client import HOST, RERANKED, drive, encode
from perf.generate import World, write_lines
from perf.servers import Server, free_port, wait_until

ROOT = Path(__file__).parent.parent
RERANKER = (sys.executable, "-m", "reranker")
SMALL = 100_000

# A process inherits its parent's peak memory, so commands are started from a small one.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

work_flag = click.option(
    "--work",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "build" / "perf",
    help="Where worlds are kept between runs. build/perf, unless given.",
)
rebuild_flag = click.option("--rebuild", is_flag=True, help="Import and train again, as after a change to either.")


class Cost(msgspec.Struct):
    seconds: float
    peak_bytes: int


class Build(msgspec.Struct):
    """What a world cost, beside the time that Python's json module took for the same log just before."""

    finished: datetime
    parsing: float
    importing: Cost
    training: Cost


@dataclass
class Running:
    port: int
    pid: int
    folder: Path

    @property
    def processes(self) -> list[psutil.Process]:
        parent = psutil.Process(self.pid)
        return [parent, *parent.children(recursive=True)]

    @property
    def worker(self) -> psutil.Process:
        return max(self.processes, key=lambda process: process.num_threads())

    @property
    def cpu_seconds(self) -> float:
        return float(sum(sum(process.cpu_times()[:2]) for process in self.processes))


class Bench:
    """A world of so many events, with a person for every hundred and a document for every ten."""

    def __init__(self, work: Path, events: int = SMALL, rebuild: bool = False) -> None:
        self.events, self.folder = events, work / f"{events}-events"
        self._trained, self._record = self.folder / "trained", self.folder / "build.json"
        self._stale = rebuild

    @cached_property
    def world(self) -> World:
        return World(self.events, people=max(20, self.events // 100), documents=max(2000, self.events // 10))

    @property
    def log(self) -> Path:
        return self._generated("events")

    @property
    def documents(self) -> Path:
        return self._generated("documents")

    def build(self) -> Build:
        """Index, import and train, unless an earlier run has."""
        if self._stale or not self._record.exists():
            self._stale = False
            self._record.unlink(missing_ok=True)
            shutil.rmtree(self._trained, ignore_errors=True)
            self._trained.mkdir(parents=True)
            documents, log = self.documents, self.log
            progress(f"Indexing, importing and training on {self.events:,} events")
            run([*RERANKER, "index", documents], self._trained)
            parsing = _parsing_seconds(log)
            importing = run([*RERANKER, "import", log], self._trained)
            training = run([*RERANKER, "train"], self._trained)
            self._record.write_bytes(msgspec.json.encode(Build(datetime.now(UTC), parsing, importing, training)))
        return msgspec.json.decode(self._record.read_bytes(), type=Build)

    @contextmanager
    def copy(self) -> Iterator[Path]:
        """A trained installation to use up, so that no measurement sees another's traffic."""
        self.build()
        with TemporaryDirectory(dir=self.folder) as folder:
            shutil.copytree(self._trained, folder, dirs_exist_ok=True)
            os.sync()  # Or gigabytes would be written out during the measurement.
            yield Path(folder)

    @contextmanager
    def serving(self, **settings: object) -> Iterator[Running]:
        """One worker on a copy, once it reranks."""
        with self.copy() as folder, serve(folder, **settings) as running:
            wait_until_reranking(running)
            yield running

    def _generated(self, name: str) -> Path:
        path = self.folder / f"{name}.jsonl"
        if not path.exists():
            progress(f"Generating {path}")
            self.folder.mkdir(parents=True, exist_ok=True)
            write_lines(unfinished := path.with_suffix(".part"), getattr(self.world, name)())
            unfinished.rename(path)
        return path


def run(command: Sequence[object], folder: Path, /, **settings: object) -> Cost:
    """A command that must succeed. `reranker` keeps its data in the folder that it runs in."""
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *words], cwd=folder, env=_environment(settings), capture_output=True, text=True
    )
    if done.returncode:
        raise click.ClickException(f"{shlex.join(words)} failed:\n{done.stderr}")
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak) * (1 if psutil.MACOS else 1024))


@contextmanager
def listening(command: Callable[[int], Sequence[object]], folder: Path, **settings: object) -> Iterator[Running]:
    """Run the command for a free port, and give it as soon as that port opens."""
    port = free_port()

    def is_open() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with Server(command(port), folder, is_open, env=_environment(settings)) as server:
        yield Running(port, server.pid, folder)


@contextmanager
def serve(folder: Path, workers: int = 1, /, **settings: object) -> Iterator[Running]:
    command = [*RERANKER, "serve", "--workers", workers, "--port"]
    with listening(lambda port: [*command, port], folder, **settings) as running:
        yield running


def wait_until_reranking(running: Running) -> None:
    """A new Redis has first to be filled."""
    probe = encode("/_rerank", {"query": "ready", "hits": [{"_id": "d0"}], "log": False})
    wait_until(lambda: not drive(running.port, [probe], RERANKED, connections=1).wrong, seconds=300)


def progress(message: str) -> None:
    click.echo(message, err=True)


def _environment(settings: dict[str, object]) -> dict[str, str]:
    """Without the caller's own settings, which may name a real installation."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RERANKER_")}
    given = {f"RERANKER_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | given | {"PYTHONPATH": str(ROOT)}


def _parsing_seconds(log: Path) -> float:
    started = perf_counter()
    with log.open() as lines:
        for line in lines:
            json.loads(line)
    return perf_counter() - started


@click.command()
@work_flag
@rebuild_flag
@click.argument("events", type=click.IntRange(1000), nargs=-1, required=True)
def main(work: Path, rebuild: bool, events: Sequence[int]) -> None:
    """Build worlds of so many EVENTS ahead of time, and print what each cost."""
    for size in events:
        click.echo(msgspec.json.encode(Bench(work, size, rebuild).build()))


if __name__ == "__main__":
    main()
