"""Time one worker reranking 100 hits, beside the yardsticks: `python -m perf.serving`.

Every variant gets the same requests, each once, and they take turns so that a machine's noise falls on all alike.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from perf import yardstick
from perf.bench import SMALL, Bench, Running, progress, rebuild_flag, work_flag
from perf.client import CONNECTIONS, HOST, RERANKED, Timing, drive, encode
from perf.generate import Json, World
from perf.pack_traffic import PackBench
from perf.report import Target, faults, ms, print_table, print_targets
from perf.servers import redis_server
from reranker.web.asgi import THREADS

CACHES = {"embedded": "embedded cache", "redis": "Redis"}
VARIANTS = "empty", "yardstick", *CACHES, "wsgi"
ROUNDS, REQUESTS = 11, 1000
YARDSTICK_THREADS = 1, 2, 4, THREADS
WARMING_REQUESTS, LIVE_SEARCHES = 200, 300
SETTLE_SECONDS = 0.3  # For a worker to write the last of its log before the next has its turn.
COMMIT_BYTES = 4 * 8_192  # A page of the journal's table, and one of each index.
TIMED, WARMING, LIVE = range(3)  # Streams of requests.


@dataclass
class Variant:
    label: str
    running: Running
    bodies: Iterator[Json]
    path: str = "/_rerank"
    expected: bytes = RERANKED
    rounds: list[Timing] = field(default_factory=list)
    cpu_seconds: float = 0
    client_seconds: float = 0

    def take_turn(self, count: int, connections: int = CONNECTIONS) -> None:
        requests = [encode(self.path, body) for body in islice(self.bodies, count)]
        server, client = self.running.cpu_seconds, time.process_time()
        self.rounds.append(drive(self.running.port, requests, self.expected, connections))
        self.client_seconds += time.process_time() - client
        time.sleep(SETTLE_SECONDS)
        self.cpu_seconds += self.running.cpu_seconds - server

    @property
    def rate(self) -> float:
        return median(timing.rate for timing in self.rounds)

    @property
    def pooled(self) -> Timing:
        return sum(self.rounds, Timing())

    def times(self, other: "Variant") -> float:
        """Our throughput over the other's: the median of the rounds' ratios."""
        return median(ours.rate / theirs.rate for ours, theirs in zip(self.rounds, other.rounds, strict=True))


@contextmanager
def variant(name: str, bench: Bench) -> Iterator[Variant]:
    world = bench.world
    with ExitStack() as running:
        redis_url = running.enter_context(redis_server()).url if name not in ("embedded", "wsgi") else ""
        if name in CACHES:
            worker = running.enter_context(bench.serving(redis_url=redis_url))
            report_visits(worker, world)
            label = f"reranker, {CACHES[name]}"
        elif name == "wsgi":  # This shows what `serve` pays for using Granian's ASGI interface.
            worker = running.enter_context(
                yardstick.on_wsgi("reranker:create_app", running.enter_context(bench.copy()))
            )
            report_visits(worker, world)
            label = "reranker, embedded cache, on one WSGI thread"
        else:
            folder = Path(running.enter_context(TemporaryDirectory()))
            yardstick.prepare(islice(world.events(), 1000 if name == "empty" else None), redis_url, folder)
            threads = THREADS if name == "empty" else _best_threads(world, redis_url, folder)
            worker = running.enter_context(yardstick.serving(redis_url, folder, threads))
            label = "Empty Flask route" if name == "empty" else f"Redis + LightGBM, best thread count ({threads})"
        path, expected = ("/empty", b"{}") if name == "empty" else ("/_rerank", RERANKED)
        drive(worker.port, [encode(path, body) for body in islice(world.requests(stream=WARMING), WARMING_REQUESTS)])
        yield Variant(label, worker, world.requests(stream=TIMED), path, expected)


def report_visits(worker: Running, world: World) -> None:
    """Give the busier people visits that are newer than the generation."""
    report(worker, map(visits_after, islice(world.requests(hits=20, stream=LIVE), LIVE_SEARCHES)))


def report(worker: Running, batches: Iterable[list[Json]]) -> None:
    reported = drive(worker.port, [encode("/_rerank/events", batch) for batch in batches])
    if reported.wrong:
        raise click.ClickException(f"Visits were refused: {reported.wrong[0]!r}")


def visits_after(search: Json, count: int = 2) -> list[Json]:
    asked = {name: search[name] for name in ("user", "task", "query")}
    return [{"type": "visit", **asked, "doc": hit["_id"], "dwell": 45} for hit in search["hits"][:count]]


def race(title: str, variants: Sequence[Variant], rounds: int, requests: int, connections: int = CONNECTIONS) -> None:
    for number in range(rounds):
        progress(f"{title}: round {number + 1} of {rounds}")
        for each in variants[:: -1 if number % 2 else 1]:
            each.take_turn(requests, connections)
    rows = [
        (
            each.label,
            f"{each.rate:,.0f} ({min(t.rate for t in each.rounds):,.0f} to {max(t.rate for t in each.rounds):,.0f})",
            ms(each.pooled.median),
            ms(each.pooled.p99),
            ms(each.cpu_seconds / (rounds * requests)),
            ms(each.client_seconds / (rounds * requests)),
            faults(each.pooled),
        )
        for each in variants
    ]
    headings = ["Variant", "Requests/s (range)", "Median", "p99", "Worker CPU", "Client CPU", "Wrong"]
    print_table(f"{title}: {rounds} rounds of {requests:,} requests, {connections} at once", headings, rows)


def throughput(what: str, ours: Variant, other: Variant, limit: float) -> Target:
    basis = f"{ours.rate:,.0f} and {other.rate:,.0f} requests/s"
    wrong = len(ours.pooled.wrong + other.pooled.wrong)
    return Target(what, ours.times(other), "at least", limit, basis=basis, wrong=wrong)


def compare(
    bench: Bench, rounds: int = ROUNDS, requests: int = REQUESTS, connections: int = CONNECTIONS
) -> list[Target]:
    with ExitStack() as running:
        variants = {name: running.enter_context(variant(name, bench)) for name in VARIANTS}
        race("100 hits, one worker", list(variants.values()), rounds, requests, connections)
    targets = []
    for name in CACHES:
        ours = variants[name]
        targets.append(throughput(f"100 hits, {CACHES[name]}, over the yardstick", ours, variants["yardstick"], 3))
        targets[-1].basis += f"; {ours.times(variants['empty']):.0%} of the empty route"
    click.echo(f"On one WSGI thread: {variants['wsgi'].times(variants['yardstick']):.2f}x the yardstick.\n")
    return targets


def large_model(small: Bench, large: Bench) -> list[Target]:
    """The small model has its usual traffic. The large one never gets the same person or query twice."""
    requests, targets = min(REQUESTS // 2, large.world.people // (4 * ROUNDS)), []
    for name in CACHES:
        with variant(name, small) as usual, variant(name, large) as cold:
            what = f"{large.events:,} events, {CACHES[name]}"
            usual.label, cold.label = f"{small.events:,} events", f"{large.events:,} events, all unseen"
            cold.bodies = _unseen(large.world)
            race(f"Model size, {CACHES[name]}", [usual, cold], ROUNDS, requests)
            memory, timing = cold.running.worker.memory_info().rss / 1e6, cold.pooled
        basis = f"{ms(timing.p99)} and {ms(timing.median)}"
        targets += [
            throughput(f"{what}, unseen people and queries, over the small model", cold, usual, 0.5),
            Target(f"{what}: p99 over the median", timing.p99 / timing.median, "at most", 5, basis=basis),
            Target(f"{what}: the worker's resident memory afterwards", memory, "at most", 400, " MB"),
        ]
    return targets


def many_hits(bench: Bench) -> list[Target]:
    with variant("embedded", bench) as usual:
        usual.label = "100 hits"
        many = Variant("1,000 hits", usual.running, bench.world.requests(hits=1000))
        race("Window size", [usual, many], ROUNDS, REQUESTS // 20, connections=1)
    slow, quick = many.pooled, usual.pooled
    basis, wrong = f"{ms(slow.median)} and {ms(quick.median)}", len((slow + quick).wrong)
    return [Target("1,000 hits, over 100", slow.median / quick.median, "at most", 10, basis=basis, wrong=wrong)]


def one_visit(bench: Bench) -> list[Target]:
    """One request at a time. Each visit is to a search that was just served, as a front end would report it."""
    with variant("embedded", bench) as reranks:
        reranks.label, port = "A rerank of 100 hits", reranks.running.port
        visits = Variant("One visit", reranks.running, _visits(port, bench.world), "/_rerank/events", b'"accepted":1')
        race("Reporting", [reranks, visits], ROUNDS, REQUESTS // 10, connections=1)
        sync = _sync_seconds(reranks.running.folder)
    visit, rerank = visits.pooled, reranks.pooled
    basis, wrong = f"{ms(visit.median)} less {ms(sync)}, and {ms(rerank.median)}", len((visit + rerank).wrong)
    ratio = (visit.median - sync) / rerank.median
    return [Target("One visit less the disk's sync, over a rerank", ratio, "at most", 1, basis=basis, wrong=wrong)]


def hold(name: str, bench: Bench, seconds: float, connections: int) -> None:
    with variant(name, bench) as held:
        progress(f"Under load for {seconds:g} s. Try: py-spy record --gil --pid {held.running.worker.pid}")
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            held.take_turn(5 * REQUESTS, connections)
            cpu = held.cpu_seconds / len(held.pooled.latencies)
            progress(f"{held.rounds[-1].rate:,.0f} requests/s, {ms(cpu)} of CPU each, {faults(held.rounds[-1])} wrong")


def _visits(port: int, world: World) -> Iterator[Json]:
    searches = islice(world.requests(hits=10, stream=LIVE), ROUNDS * REQUESTS // 10)
    with closing(HTTPConnection(HOST, port)) as connection:
        served = []
        for search in searches:
            connection.request("POST", "/_rerank", json.dumps(search))
            served.append(json.load(connection.getresponse()))
    return (
        {"type": "visit", "search": each["search_id"], "doc": each["hits"][0]["_id"], "dwell": 45} for each in served
    )


def _sync_seconds(folder: Path) -> float:
    """The median wait for the disk after writing as much as one visit's commit does."""
    waits = []
    with (folder / "sync").open("wb", buffering=0) as file:
        for _ in range(200):
            file.write(bytes(COMMIT_BYTES))
            began = time.perf_counter()
            os.fsync(file.fileno())
            waits.append(time.perf_counter() - began)
    return median(waits)


def _unseen(world: World) -> Iterator[Json]:
    warming = islice(world.requests(stream=WARMING), WARMING_REQUESTS)
    seen = {body[member] for body in warming for member in ("user", "query")}
    for body in islice(world.requests(stream=TIMED), 10 * world.people):
        if seen.isdisjoint(asked := (body["user"], body["query"])):
            seen.update(asked)
            yield body
    raise click.ClickException("This world has too few people who have not been seen.")


def _best_threads(world: World, redis_url: str, folder: Path) -> int:
    requests = [encode("/_rerank", body) for body in islice(world.requests(stream=WARMING), WARMING_REQUESTS)]
    with ExitStack() as running:
        workers = {n: running.enter_context(yardstick.serving(redis_url, folder, n)) for n in YARDSTICK_THREADS}
        rates = [(drive(worker.port, requests).rate, n) for _ in range(3) for n, worker in workers.items()]
    return max(rates)[1]


@click.command(context_settings={"show_default": True})
@work_flag
@rebuild_flag
@click.option("--events", type=click.IntRange(1000), default=SMALL, help="The size of the log.")
@click.option("--pack", type=click.Path(exists=True, path_type=Path), help="Use this pack's log and queries instead.")
@click.option("--rounds", type=click.IntRange(1), default=ROUNDS)
@click.option("--requests", type=click.IntRange(1), default=REQUESTS, help="For each variant, in each round.")
@click.option("--connections", type=click.IntRange(1), default=CONNECTIONS)
@click.option("--hold", "held", type=click.Choice(VARIANTS), help="Only keep this one under load, for a profiler.")
@click.option("--seconds", type=click.FloatRange(0), default=60, help="How long to hold it.")
def main(
    work: Path, rebuild: bool, events: int, pack: Path | None, held: str | None, seconds: float, **load: int
) -> None:
    """Time one worker reranking 100 hits, beside an empty route and a Redis + LightGBM reranker."""
    bench = PackBench(work, pack, rebuild) if pack else Bench(work, events, rebuild)
    if held:
        hold(held, bench, seconds, load["connections"])
    else:
        print_targets(compare(bench, **load))


if __name__ == "__main__":
    main()
