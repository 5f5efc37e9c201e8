"""A whole local deployment, and a load test of it: `python -m perf.stack [LOCUST OPTIONS]`."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import click
import urllib3

from perf.bench import RERANKER, Bench, Cost, progress, run, serve, wait_until_reranking, work_flag
from perf.client import HOST
from perf.generate import Json, World, write_lines
from perf.servers import cluster, redis_server

EVENTS, DEPARTMENTS = 20_000, 5
LOCUSTFILE = Path(__file__).with_name("locustfile.py")


@dataclass
class Stack:
    """A trained installation whose documents are in OpenSearch. It is not serving yet."""

    world: World
    folder: Path
    cluster_url: str
    index: str
    costs: dict[str, Cost] = field(default_factory=dict)  # Of the commands that made it.

    @property
    def settings(self) -> dict[str, object]:
        return {"cluster_url": self.cluster_url, "index": self.index}


@contextmanager
def on_cluster(work: Path, with_groups: bool = False) -> Iterator[Stack]:
    bench, index = Bench(work, EVENTS), f"perf-{secrets.token_hex(4)}"
    progress("Starting OpenSearch, then indexing and training")
    with cluster() as url, TemporaryDirectory() as folder:
        stack = Stack(bench.world, Path(folder), url, index)
        log = stack.folder / "events.jsonl" if with_groups else bench.log
        if with_groups:
            write_lines(log, map(in_group, bench.world.events()))
        try:
            for name, files in {"setup": [], "index": [bench.documents], "import": [log], "train": []}.items():
                stack.costs[name] = run([*RERANKER, name, *files], stack.folder, **stack.settings)
            yield stack
        finally:  # The cluster may be one that outlives us.
            for name in urllib3.request("GET", f"{url}/{index}*/_alias").json():
                urllib3.request("DELETE", f"{url}/{name}")


def in_group(line: Json) -> Json:
    """An event or a request, with the group of its person."""
    return line | {"groups": [f"department-{crc32(line['user'].encode()) % DEPARTMENTS}"]}


def match(query: str, size: int = 10) -> Json:
    """A front end's own search."""
    return {"query": {"multi_match": {"query": query, "fields": ["title^2", "body"]}}, "size": size}


def traffic(stack: Stack, count: int = 3000) -> Iterator[Json]:
    """Lines for the locustfile, by people who have histories: through each of the three ways in, in turn."""
    for way, asked in zip(cycle(range(3)), islice(stack.world.requests(), count)):
        person = {"user": asked["user"], "task": asked["task"]}
        proxied = {"path": f"/{stack.index}/_search", "body": match(asked["query"])}
        yield in_group(person | (proxied, {"query": asked["query"]}, asked)[way])


@click.command(context_settings={"ignore_unknown_options": True})
@work_flag
@click.option("--workers", type=click.IntRange(1), default=1, help="The service's workers.")
@click.option("--web", is_flag=True, help="Run it from Locust's web UI.")
@click.argument("locust_options", nargs=-1, type=click.UNPROCESSED)
def main(work: Path, workers: int, web: bool, locust_options: tuple[str, ...]) -> None:
    """Start OpenSearch, Redis and the service on a simulated intranet, and load-test them for a minute."""
    with ExitStack() as running:
        stack, redis = running.enter_context(on_cluster(work, with_groups=True)), running.enter_context(redis_server())
        served = running.enter_context(serve(stack.folder, workers, redis_url=redis.url, **stack.settings))
        wait_until_reranking(served)
        write_lines(lines := stack.folder / "traffic.jsonl", traffic(stack))
        where = [f"--host=http://{HOST}:{served.port}", f"--cluster-url={stack.cluster_url}", f"--traffic={lines}"]
        load = ["--users=50", "--spawn-rate=10", *([] if web else ["--headless", "--only-summary", "--run-time=60"])]
        report = f"--html={work / 'load-test.html'}"
        code = subprocess.call(
            [sys.executable, "-m", "locust", "-f", LOCUSTFILE, *where, *load, report, *locust_options]
        )
    sys.exit(code)


if __name__ == "__main__":
    main()
