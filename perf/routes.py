"""Time each HTTP route and each ranking method, on a small input and a large one, beside the health check."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from statistics import median
from timeit import timeit
from typing import get_args
from urllib.parse import urlencode

from perf.bench import Bench
from perf.client import RERANKED, Timing, drive, encode
from perf.generate import Json, World
from perf.report import Target, faults, ms, print_table
from perf.serving import report_visits, visits_after
from reranker import Reranker
from reranker.core.settings import Method, Settings

REQUESTS = 40
SECONDS = 0.5  # A slow case stops early.
FEW, MANY = 10, 1000


@dataclass
class Case:
    name: str
    size: str
    request: Callable[[Json], bytes]  # Made from a search that no other case has had.
    expected: bytes = b""
    hits: int = FEW

    def requests(self, world: World, stream: int) -> Iterator[bytes]:
        return map(self.request, world.requests(self.hits, stream))


def cases() -> Iterator[Case]:
    """In an order that gives later ones the profiles that they need. Erasure is apart, since it starts a training."""
    yield _fixed("health")
    for words, size in (1, "a word"), (200, "200 words"):
        yield _saving_profile(words, size)
    for hits in FEW, MANY:
        yield from (_reranking(f"`{method}`", hits, method=method) for method in get_args(Method))
        yield _reranking("`auto`, explained", hits, explain=True)
        yield _reranking("`auto`, with three groups", hits, groups=["t0", "t1", "t2"])
        yield Case("POST /_rerank, `auto`, with sources of 1 kB", f"{hits:,} hits", _with_sources, RERANKED, hits)
        yield _searching("first page", hits)
        yield _searching("by date", hits, sort="date")
    yield _searching("second page", FEW, **{"from": FEW})
    for count in 1, MANY:
        yield _reporting(count)
    for count in 5, 100:
        yield _looking_up("experts", count, lambda search: {"q": search["query"]})
        yield _looking_up("related", count, lambda search: {"doc": search["hits"][0]["_id"]})
    yield Case("POST /_rerank/tokens", "", lambda search: encode("/_rerank/tokens", {"user": search["user"]}))
    yield _personal("GET", "")
    yield _personal("GET", "/profiles")
    yield _personal("GET", "/consent")
    yield _personal("PUT", "/consent", {"volunteer": True})
    yield from map(_fixed, ["ready", "metrics", "openapi.json", "ui/", "tracker.js"])


def measure(bench: Bench) -> list[Target]:
    with bench.serving() as worker:
        report_visits(worker, bench.world)
        timed = []
        for stream, case in enumerate(cases(), start=100):
            timing = Timing()
            requests = islice(case.requests(bench.world, stream), REQUESTS)
            while timing.seconds < SECONDS and (batch := list(islice(requests, 5))):
                timing += drive(worker.port, batch, case.expected, connections=1)
            timed.append((case.name, case.size, timing))
        erasure = encode("/_rerank/users/u0", method="DELETE")
        timed.append(
            ("DELETE /_rerank/users/{user}", "the busiest person", drive(worker.port, [erasure], b"erased", 1))
        )

    health = timed[0][2].median
    rows = [
        (name, size, len(t.latencies), ms(t.median), ms(max(t.latencies)), f"{t.median / health:,.1f}", faults(t))
        for name, size, t in sorted(timed, key=lambda row: row[0])
    ]
    headings = ["Route", "Input", "Requests", "Median", "Slowest", "Times health", "Wrong"]
    print_table(f"Routes: one at a time, embedded stores, {bench.events:,} events", headings, rows)
    print_table("The same in Python, through `Reranker`", ["Call", "Input", "Median"], _in_process(bench))
    return []


def _in_process(bench: Bench) -> Iterator[tuple[str, str, str]]:
    with bench.copy() as folder, Reranker(Settings(data_dir=folder / Settings().data_dir)) as reranker:
        calls: dict[str, Callable[[Json], object]] = {
            "rerank": lambda search: reranker.rerank(**search),
            "report": lambda search: reranker.report(*visits_after(search, len(search["hits"]))),
        }
        for (name, call), count in product(calls.items(), (FEW, MANY)):
            searches = islice(bench.world.requests(count, stream=count), REQUESTS)
            seconds = [timeit(partial(call, search), number=1) for search in searches]
            yield f"`{name}`", f"{count:,}", ms(median(seconds))


def _fixed(name: str) -> Case:
    return Case(f"GET /_rerank/{name}", "", lambda search: encode(f"/_rerank/{name}"))


def _reranking(how: str, hits: int, **members: object) -> Case:
    name = f"POST /_rerank, {how}"
    return Case(name, f"{hits:,} hits", lambda search: encode("/_rerank", search | members), RERANKED, hits)


def _with_sources(search: Json) -> bytes:
    source = {"title": search["query"], "body": "word " * 180, "tags": ["one", "two"], "author": {"id": 7}}
    return encode("/_rerank", search | {"hits": [hit | {"_source": source} for hit in search["hits"]]})


def _searching(how: str, size: int, **members: object) -> Case:
    def request(search: Json) -> bytes:
        return encode("/_rerank/search", {"query": search["query"], "user": search["user"], "size": size} | members)

    return Case(f"POST /_rerank/search, {how}", f"size {size:,}", request, b'"_id"' if "sort" in members else RERANKED)


def _reporting(count: int) -> Case:
    def request(search: Json) -> bytes:
        return encode("/_rerank/events", visits_after(search, count))

    return Case("POST /_rerank/events", f"a batch of {count:,}", request, b'"accepted":%d' % count, count)


def _looking_up(name: str, size: int, subject: Callable[[Json], Json]) -> Case:
    def request(search: Json) -> bytes:
        return encode(f"/_rerank/{name}?" + urlencode(subject(search) | {"user": search["user"], "size": size}))

    return Case(f"GET /_rerank/{name}", f"size {size}", request)


def _saving_profile(words: int, size: str) -> Case:
    def request(search: Json) -> bytes:
        profile = {"description": " ".join(search["query"].split()[:1] * words), "default": True}
        wanted = {"wanted": {"department": search["task"]}}
        return encode(f"/_rerank/users/{search['user']}/profiles/work", profile | wanted, "PUT")

    return Case("PUT /_rerank/users/{user}/profiles/{name}", size, request)


def _personal(method: str, rest: str, body: Json | None = None) -> Case:
    name = f"{method} /_rerank/users/{{user}}{rest}"
    return Case(name, "", lambda search: encode(f"/_rerank/users/{search['user']}{rest}", body, method))
