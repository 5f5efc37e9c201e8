"""Time each command, and how importing and training grow with the log."""

import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from perf.bench import RERANKER, Bench, Cost, listening, run
from perf.client import drive, encode
from perf.report import Target, megabytes, print_table
from perf.stack import EVENTS, on_cluster


def measure(smaller: Bench, larger: Bench, work: Path) -> list[Target]:
    bare = min(run([sys.executable, "-c", "pass"], Path.cwd()).seconds for _ in range(5))

    def cell(cost: Cost) -> str:
        return f"{cost.seconds:.2f} s ({cost.seconds / bare:,.0f}x), {megabytes(cost.peak_bytes)}"

    rows = [
        (f"`{name}`", cell(first), cell(second))
        for (name, first), (_, second) in zip(list(_costs(smaller)), _costs(larger), strict=True)
    ]
    headings = ["Command", *(f"{bench.events:,} events" for bench in (smaller, larger))]
    print_table("Commands: time (and times a bare Python's), peak memory", headings, rows)

    with on_cluster(work) as stack:
        rows = [(f"`{name}`", f"OpenSearch, {EVENTS:,} events", cell(cost)) for name, cost in stack.costs.items()]
        rows.append(("`doctor`", "The same", cell(run([*RERANKER, "doctor"], stack.folder, **stack.settings))))
    rows.append(("`demo`", "Until its first reply", f"{_demo_seconds():.2f} s"))
    print_table("Other commands", ["Command", "Input", "Cost"], rows)
    return []


def scaling(benches: Sequence[Bench]) -> list[Target]:
    """For worlds from the smallest up. These are the figures of each world's build, which may be an earlier run's."""
    builds = {bench.events: bench.build() for bench in benches}
    rows = [
        (
            f"{events:,}",
            f"{build.parsing:.2f} s",
            *(
                f"{cost.seconds:.1f} s ({cost.seconds / build.parsing:.1f}x), {megabytes(cost.peak_bytes)}"
                for cost in (build.importing, build.training)
            ),
            f"{build.finished:%Y-%m-%d %H:%M} UTC",
        )
        for events, build in builds.items()
    ]
    print_table("Importing and training", ["Events", "json.loads", "`import`", "`train`", "Measured"], rows)

    targets, medium, largest = [], benches[1].events, benches[-1].events
    for name, step, limit in ("import", "importing", 5), ("train", "training", 12):
        seconds = {events: getattr(build, step).seconds for events, build in builds.items()}
        parsing = builds[medium].parsing
        what, basis = f"`{name}` of {medium:,} events, over json.loads", f"{seconds[medium]:.1f} and {parsing:.1f} s"
        targets.append(Target(what, seconds[medium] / parsing, "at most", limit, basis=basis))
        for fewer, more in pairwise(builds):
            what, basis = (
                f"`{name}` of {more:,} events, over {fewer:,}",
                f"{seconds[more]:.1f} and {seconds[fewer]:.1f} s",
            )
            targets.append(Target(what, seconds[more] / seconds[fewer], "at most", 1.2 * more / fewer, basis=basis))
    peak = builds[largest].training.peak_bytes / 1e9
    return [*targets, Target(f"Peak memory of `train`, {largest:,} events", peak, "at most", 6, " GB")]


def _costs(bench: Bench) -> Iterator[tuple[str, Cost]]:
    search = next(bench.world.requests())
    asking = ["search", search["query"], "--user", search["user"]]
    commands: dict[str, list[object]] = {
        "index": ["index", bench.documents],
        "import": ["import", bench.log],
        "import (the same again)": ["import", bench.log],
        "train": ["train"],
        "search": asking,
        "search --explain": [*asking, "--explain"],
        "evaluate": ["evaluate"],
        "export": ["export"],
        "export --format csv": ["export", "--format", "csv"],
        "models": ["models"],
        "mode": ["mode", "on"],
        "forget": ["forget", "u0"],
    }
    with TemporaryDirectory(dir=bench.folder) as folder:
        for name, arguments in commands.items():
            yield name, run([*RERANKER, *arguments], Path(folder))


def _demo_seconds() -> float:
    started = perf_counter()
    with (
        TemporaryDirectory() as folder,
        listening(lambda port: [*RERANKER, "demo", "--port", port], Path(folder)) as demo,
    ):
        drive(demo.port, [encode("/_rerank/health")], connections=1)
        return perf_counter() - started
