"""Time searches through the proxy beside the same ones sent straight to OpenSearch: `python -m perf.proxy`.

The documents and the log are simulated. One client sends one request at a time, and stops its clock at the reply's
last byte. Each asker has read a hit of the second page. Their query goes to every variant in a random order,
and counts only if the proxy changed its first page.
"""

import json
import random
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple
from uuid import uuid4

import click
from msgspec.structs import replace

from perf import servers
from perf.bench import RERANKER, progress, run, serve
from perf.client import HOST
from perf.generate import World, write_lines
from perf.report import Target, ms, print_table, print_targets
from reranker.core.settings import Settings
from reranker.engines.cluster import ClusterEngine
from reranker.service.stores import Stores

EVENTS, PEOPLE, WARM_UP = 10_000, 200, 100
WINDOW = Settings().window
HIGHLIGHT = {"highlight": {"fields": {"title": {}, "body": {}}}}
DIRECT, DEFAULTS, REDIS = "Direct", "Proxy", "Proxy with Redis"


class Variant(NamedTuple):
    server: str
    search: str


# For each kind of search: its body through the proxy, what that is set against, and the target for their ratio.
SEARCHES: dict[str, tuple[dict[str, Any], dict[str, Any], float | None]] = {
    "Reranked": ({}, {"size": WINDOW}, 1.5),
    "Reranked and highlighted": (HIGHLIGHT, HIGHLIGHT | {"size": WINDOW}, 0.7),
    "Not widened": ({}, {}, None),
}


def lengthened(documents: Iterator[dict[str, Any]], paragraphs: int) -> Iterator[dict[str, Any]]:
    """Each body is followed by those of the documents before it."""
    bodies: deque[str] = deque(maxlen=paragraphs)
    for document in documents:
        bodies.appendleft(document["body"])
        yield document | {"body": ". ".join(bodies)}


@contextmanager
def indexed(url: str, world: World, length: int) -> Iterator[Settings]:
    settings = Settings(cluster_url=(url,), index=f"perf-{uuid4().hex[:12]}")
    with closing(ClusterEngine(settings)) as engine:
        try:
            engine.index(lengthened(world.documents(), length))
            yield settings
        finally:
            engine.connection.send("DELETE", f"/{settings.index}")


def train(settings: Settings, world: World, folder: Path, **variables: object) -> None:
    """Everyone in the log is in the pilot. Anyone else is in shadow, so their searches are not widened."""
    write_lines(log := folder / "events.jsonl", world.events())
    run([*RERANKER, "import", log], folder, **variables)
    run([*RERANKER, "train"], folder, **variables)
    with closing(Stores(replace(settings, data_dir=folder / settings.data_dir))) as site:
        site.shared.update(lambda state: replace(state, share=0.0, pilot=[f"u{person}" for person in range(PEOPLE)]))
        site.shared.sync_cache()


def timed(connection: HTTPConnection, index: str, variant: Variant, asked: dict[str, Any]) -> tuple[float, list[str]]:
    """The seconds taken, and the ids."""
    proxied, direct, target = SEARCHES[variant.search]
    query = {"multi_match": {"query": asked["query"], "fields": ["title^2", "body"]}}
    body = json.dumps({"query": query} | (direct if variant.server == DIRECT else proxied)).encode()
    headers = {"Content-Type": "application/json", "X-Reranker-User": asked["user"] if target else "outsider"}
    started = perf_counter()
    connection.request("POST", f"/{index}/_search", body, headers)
    content = connection.getresponse().read()
    seconds = perf_counter() - started
    reply = json.loads(content)
    if variant.server != DIRECT and reply["reranker"].get("reason") != (None if target else "mode_shadow"):
        raise click.ClickException(f"{variant} was not served as intended: {reply['reranker']}")
    return seconds, [hit["_id"] for hit in reply["hits"]["hits"]]


def read_before(connections: dict[str, HTTPConnection], index: str, asked: dict[str, Any]) -> None:
    """The simulated log has hits of its own making, so it says little of those that the cluster finds."""
    _, hits = timed(connections[DIRECT], index, Variant(DIRECT, "Reranked"), asked)
    visit = {"type": "visit", "user": asked["user"], "query": asked["query"], "doc": hits[:12][-1], "dwell": 120}
    for server in DEFAULTS, REDIS:
        connections[server].request("POST", "/_rerank/events", json.dumps(visit).encode())
        connections[server].getresponse().read()


def measure(hosts: dict[str, str], index: str, world: World, queries: int) -> dict[Variant, list[float]]:
    variants, chance = [Variant(server, search) for server in hosts for search in SEARCHES], random.Random(0)
    times = defaultdict(list)
    with ExitStack() as opened:
        connections = {name: opened.enter_context(closing(HTTPConnection(host))) for name, host in hosts.items()}
        requests = list(islice(world.requests(hits=1), WARM_UP + queries))
        for asked in requests:
            read_before(connections, index, asked)
        for number, asked in enumerate(requests):
            chance.shuffle(variants)
            found = {variant: timed(connections[variant.server], index, variant, asked) for variant in variants}
            if number >= WARM_UP and found[DEFAULTS, "Reranked"][1] != found[DIRECT, "Not widened"][1]:
                for variant, (seconds, _) in found.items():
                    times[variant].append(seconds)
    return times


def report(times: dict[Variant, list[float]], documents: int, queries: int) -> None:
    medians = {variant: median(seconds) for variant, seconds in times.items()}
    rows, targets = [], []
    for search, (_, body, limit) in SEARCHES.items():
        direct, proxied = medians[DIRECT, search], [medians[server, search] for server in (DEFAULTS, REDIS)]
        cells = [f"{ms(seconds)} ({seconds / direct:.2f}x)" for seconds in proxied]
        rows.append([search, f"{ms(direct)} for {body.get('size', 10)} hits", *cells])
        if limit:
            basis = f"{ms(proxied[0])} against {ms(direct)}"
            targets.append(Target(f"{search}, by the proxy", proxied[0] / direct, "at most", limit, basis=basis))
    changed = len(times[DIRECT, "Reranked"])
    title = f"Median latency on {documents:,} documents, of the {changed} searches in {queries} whose order changed"
    print_table(title, ["Ten hits", DIRECT, DEFAULTS, REDIS], rows)
    print_targets(targets)


@click.command()
@click.option("--documents", type=click.IntRange(1_000), default=100_000, show_default=True)
@click.option("--queries", type=click.IntRange(20), default=200, show_default=True)
@click.option("--length", type=click.IntRange(1), default=1, show_default=True, help="Of a body, in paragraphs.")
def main(documents: int, queries: int, length: int) -> None:
    """Starts its own OpenSearch, unless RERANKER_TEST_CLUSTER_URL names one."""
    world = World(EVENTS, PEOPLE, documents)
    with ExitStack() as running:
        url, folder = running.enter_context(servers.cluster()), Path(running.enter_context(TemporaryDirectory()))
        progress(f"Indexing {documents:,} documents")
        settings = running.enter_context(indexed(url, world, length))
        variables = {"cluster_url": url, "index": settings.index}
        progress("Training")
        train(settings, world, folder, **variables)
        redis = running.enter_context(servers.redis_server())
        hosts = {DIRECT: url.removeprefix("http://")}
        for name, more in {DEFAULTS: {}, REDIS: {"redis_url": redis.url}}.items():
            (home := folder / str(len(hosts))).mkdir()
            served = running.enter_context(serve(home, data_dir=folder / settings.data_dir, **variables, **more))
            hosts[name] = f"{HOST}:{served.port}"
        progress("Measuring")
        report(measure(hosts, settings.index, world, queries), documents, queries)


if __name__ == "__main__":
    main()
