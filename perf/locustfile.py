"""Load-test any deployment: `locust -f locustfile.py --host URL`. This file needs only Locust.

Simulated colleagues search, page, read and rate. All that they send is marked synthetic, so it takes the full path
and is never learned from. See docs/load-testing.md.
"""

import json
import logging
import math
import random
import ssl
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4
from zlib import crc32

import gevent
from gevent.pool import Group
from locust import User, events, task
from locust.contrib.fasthttp import FastHttpSession
from locust.env import Environment
from locust.runners import MasterRunner, WorkerRunner

Json = dict[str, Any]

QUERIES = "holiday, expenses, pay, parental leave, travel policy, password reset, pension, training, security, report"
PAGING, READING, RATING, BROWSING, ASKING = 0.25, 0.7, 0.15, 0.2, 0.05  # How often a colleague takes each step.
GROUPS = "engineering,sales,support"
RERANK, SEARCH, PROXY, HYBRID = "rerank", "search", "proxy", "proxy, hybrid"
DIRECT, PROXIED = "fixed rate: direct", "fixed rate: proxied"
MOST_IN_FLIGHT = 1000
NEAREST = 50  # The neighbours that a hybrid search asks for.

log = logging.getLogger("reranker")
comparisons = Group()


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    def option(name: str, default: Any, meaning: str, **details: Any) -> None:
        details = {"type": type(default), "env_var": f"LOCUST_{name.upper().replace('-', '_')}", **details}
        parser.add_argument(f"--{name}", default=default, help=meaning, **details)

    # The web UI would put the credentials in its page, and let a visitor name any file.
    option("api-key", "", "The service's API key", include_in_web_ui=False)
    option("authorization", "", "The Authorization header to search the cluster with", include_in_web_ui=False)
    option("traffic", "", "Your own requests, as JSON Lines", type=checked_traffic, include_in_web_ui=False)
    option("index", "", "Without --traffic: also search this index through the proxy, by its vectors too")
    option("people", 1000, "How many people ask, where a request names no user")
    option("groups", GROUPS, "Groups to spread people over, separated by commas, where a request names none")
    option("think", 2.0, "The mean pause between a colleague's steps, in seconds")
    option("cluster-url", "", "Compare proxied searches with the same ones sent straight here")
    option("rate", 10.0, "Comparisons a second, from each load generator")
    option("max-failures", 0.0, "The share of requests that may be errors, wrong replies or fallbacks")
    option("max-p99", 1000.0, "The limit on each kind of request's p99, in ms (0: none)")
    option("max-overhead", 0.0, "The limit on the proxied p99 over the direct one, such as 1.25 (0: none)")
    parser.set_defaults(html_file="load-test.html", web_host="127.0.0.1")  # The web UI can use the keys.


@dataclass
class Search:
    """A line of the traffic. With a `path` it goes through the proxy, and otherwise its body goes to the API."""

    body: Json
    path: str = ""
    user: str | None = None
    task: str | None = None
    groups: list[str] = field(default_factory=list)
    alone: bool = True  # Whether nobody else has made the same search, as the same person, while this one lasted.

    @classmethod
    def of(cls, line: Any) -> "Search":
        match line:
            case {"path": str(path), "body": dict(body)} if path.startswith("/"):
                user = line.get("user") or body.get("params", {}).get("user_id")
                return cls(body, path, user, line.get("task"), line.get("groups", []))
            case {"query": str()}:
                return cls(line, user=line.get("user"), task=line.get("task"), groups=line.get("groups", []))
        raise ValueError('give a "query", or a "path" that starts with / and a "body"')

    @property
    def kind(self) -> str:
        if self.path:
            return HYBRID if "knn" in self.body or "hybrid" in self.body.get("query", {}) else PROXY
        return RERANK if "hits" in self.body else SEARCH

    def next_page(self) -> "Search":
        templated = self.path and "params" in self.body
        paging = self.body["params"] if templated else self.body
        moved = paging | {"from": int(paging.get("from", 0)) + int(paging.get("size", 10))}
        return replace(self, body=self.body | {"params": moved} if templated else moved)


@dataclass
class Page:
    hits: list[Json]
    total: Any = None
    outcome: Json = field(default_factory=dict)


class Failure(Exception):
    """It has been counted, and ends what the colleague was doing."""


class Client:
    """Sends requests and checks their replies."""

    def __init__(self, environment: Environment, url: str, direct: bool = False) -> None:
        options = options_of(environment)
        ours = {} if direct else {"X-Reranker-Key": options.api_key, "X-Reranker-Synthetic": "true"}
        self._direct, self._headers = direct, {"Authorization": options.authorization, **ours}
        self._session = FastHttpSession(
            url.rstrip("/"),
            environment.events.request,
            user=None,
            insecure=False,
            ssl_context_factory=lambda **_: ssl.create_default_context(),  # It trusts SSL_CERT_FILE.
            concurrency=MOST_IN_FLIGHT,
            network_timeout=60,
            connection_timeout=60,
        )

    def search(self, search: Search, name: str, check: Callable[[Page], None] = lambda page: None) -> Page:
        def read(reply: Json) -> Page:
            if search.path:
                page = Page(reply["hits"]["hits"], reply["hits"].get("total"), reply.get("reranker", {}))
            else:
                page = Page(reply["hits"], reply.get("total"), reply)
            if search.kind == RERANK:
                require(identities(page.hits) == identities(search.body["hits"]), "the hits are not those sent")
            if page.hits and not self._direct and not page.outcome.get("reranked"):
                raise Failure(f"Fallback: {page.outcome.get('reason') or 'passed through'}")
            check(page)
            return page

        if search.path:
            named = {"User": search.user, "Task": search.task, "Groups": ",".join(search.groups)}
            context = {} if self._direct else {f"X-Reranker-{header}": value for header, value in named.items()}
            page: Page = self.call(name, search.path, search.body, read, context)
        else:
            body = search.body | {"user": search.user, "groups": search.groups, "synthetic": True, "log": True}
            page = self.call(name, "/_rerank" if search.kind == RERANK else "/_rerank/search", body, read)
        return page

    def report(self, name: str, visit: Json) -> None:
        def read(reply: Json) -> None:
            require(reply["accepted"] == 1, "the visit was not accepted")

        self.call(name, "/_rerank/events", visit | {"type": "visit", "synthetic": True}, read)

    def look_up(self, name: str, member: str, **parameters: Any) -> None:
        given = urlencode({name: value for name, value in parameters.items() if value})
        self.call(name, f"/_rerank/{name}?{given}", None, lambda reply: reply[member])

    def prepare(self, path: str, body: Json | None = None) -> Json:
        """A request made in setting up. If the cluster will not take it, that is no failure, and the reply is empty."""
        headers = {name: value for name, value in self._headers.items() if value}
        with self._session.request(
            "POST" if body else "GET", path, name="set-up", json=body, headers=headers, catch_response=True
        ) as response:
            if response.status_code in (400, 403):
                response.success()
            return dict(response.json()) if response.status_code == 200 else {}

    def call(
        self, name: str, path: str, body: Json | None, read: Callable[[Json], Any], headers: Json | None = None
    ) -> Any:
        given = {"Content-Type": "application/json", **self._headers, **(headers or {})}
        # A header goes out as Latin-1, and the service reads names as UTF-8.
        encoded = {name: value.encode().decode("latin-1") for name, value in given.items() if value}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        with self._session.request(
            method, path, name=name, data=data, headers=encoded, catch_response=True, allow_redirects=False
        ) as response:
            try:
                if response.status_code != 200:
                    raise Failure(f"Status {response.status_code}: {str(response.text or response.error)[:200]}")
                result = read(json.loads(response.content))
            except Failure as failure:
                problem = str(failure)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                problem = f"Wrong reply: {type(error).__name__}: {error}"
            else:
                if isinstance(result, Page) and not result.hits:
                    response.request_meta["name"] = f"{name}, no hits"  # Too cheap to count among the rest.
                return result
            response.failure(problem)
        raise Failure(problem)


class Colleague(User):
    def on_start(self) -> None:
        self.client = Client(self.environment, self.environment.host)

    def wait_time(self) -> float:
        return float(random.expovariate(1) * options_of(self.environment).think)

    @task
    def look_for_something(self) -> None:
        with suppress(Failure), drawn(self.environment, traffic(self.environment)) as search:
            page = self.client.search(search, search.kind)
            if page.hits and search.kind != RERANK and self._decides(PAGING):
                following = self._turn(search, page)
                page = following if following.hits else page
            if page.hits and self._decides(READING):
                self._read(search, page)
            if search.kind == SEARCH and self._decides(ASKING):
                where = {"index": search.body.get("index"), "user": search.user, "task": search.task}
                self.client.look_up("experts", "experts", q=search.body["query"], **where)

    def _turn(self, search: Search, first: Page) -> Page:
        def check(page: Page) -> None:
            # Asking for the first page again ranks afresh, and then pages may rightly overlap.
            repeated = set(identities(first.hits)) & set(identities(page.hits))
            require(not (repeated and search.alone), "a hit is on two pages")

        return self.client.search(search.next_page(), f"{search.kind}, next page", check)

    def _read(self, search: Search, page: Page) -> None:
        doc = page.hits[skewed(len(page.hits))]["_id"]
        visit = {"id": uuid4().hex, "search": page.outcome["search_id"], "user": search.user, "doc": doc}
        self.client.report("read", visit | {"dwell": round(random.lognormvariate(3.5, 1), 1)})
        if search.kind == SEARCH and "index" not in search.body and self._decides(BROWSING):
            self.client.look_up("related", "hits", doc=doc, user=search.user)
        if self._decides(RATING):
            self.client.report("rate", visit | {"rating": random.randint(1, 10)})

    def _decides(self, chance: float) -> bool:
        if decided := random.random() < chance:
            gevent.sleep(self.wait_time())
        return decided


@events.test_start.add_listener
def start_comparing(environment: Environment, **_: Any) -> None:
    if options_of(environment).cluster_url and not isinstance(environment.runner, MasterRunner):
        comparisons.spawn(compare, environment)


@events.test_stopping.add_listener
def stop_comparing(**_: Any) -> None:
    comparisons.kill()


def compare(environment: Environment) -> None:
    """Searches arrive by the clock, whether or not earlier ones are answered, so a slow service gets no relief."""
    options, searches = options_of(environment), [search for search in traffic(environment) if search.path]
    if not (searches and options.rate > 0):
        log.error("A comparison needs a --rate above 0, and --index or --traffic with searches for the proxy.")
        return
    clients = {
        DIRECT: Client(environment, options.cluster_url, direct=True),
        PROXIED: Client(environment, str(environment.host)),
    }

    def both(first: str, second: str) -> None:
        with suppress(Failure), drawn(environment, searches) as search:
            total = clients[first].search(search, first).total
            clients[second].search(search, second, lambda page: require(page.total == total, "the totals differ"))

    started = time.monotonic()
    for number in count():
        gevent.sleep(started + number / options.rate - time.monotonic())
        # The second of a pair finds the cluster's caches warm, so they take turns.
        comparisons.spawn(both, *((DIRECT, PROXIED) if number % 2 else (PROXIED, DIRECT)))


@events.quitting.add_listener
def judge(environment: Environment, **_: Any) -> None:
    if not isinstance(environment.runner, WorkerRunner):
        missed = list(misses(environment))
        for miss in missed:
            log.error("Failed: %s.", miss)
        if not missed:
            log.info("Passed.")
        environment.process_exit_code = int(bool(missed))


def misses(environment: Environment) -> Iterator[str]:
    options, stats = options_of(environment), environment.stats
    p99 = {row.name: row.get_response_time_percentile(0.99) for row in stats.entries.values() if row.num_requests}
    if environment.runner and environment.runner.exceptions:
        yield "the load test itself raised an exception"
    if p99.keys().isdisjoint({RERANK, SEARCH, PROXY, HYBRID}):
        yield "no search found anything, so nothing was reranked"
    if stats.total.fail_ratio > options.max_failures:
        yield f"{stats.total.num_failures} of {stats.total.num_requests} requests failed"
    for name, milliseconds in p99.items():
        if 0 < options.max_p99 < milliseconds and not name.startswith(DIRECT):
            yield f"the p99 of '{name}' is {milliseconds} ms, over {options.max_p99:g}"
    if DIRECT in p99 and PROXIED in p99:
        overhead = p99[PROXIED] / max(p99[DIRECT], 1)
        log.info("The proxied p99 is %.2f times the direct: %d and %d ms.", overhead, p99[PROXIED], p99[DIRECT])
        if 0 < options.max_overhead < overhead:
            yield f"the proxy's overhead is over {options.max_overhead:g}"
    elif options.cluster_url or options.max_overhead:
        yield "no direct and proxied searches were compared"


_lasting: defaultdict[str, list[Search]] = defaultdict(list)


@contextmanager
def drawn(environment: Environment, searches: list[Search]) -> Iterator[Search]:
    """Some person's search. Load generators have simulated people of their own, but share those that lines name."""
    line, runner = searches[skewed(len(searches))], environment.runner
    generator = runner.worker_index if isinstance(runner, WorkerRunner) else 0
    user = line.user or f"load-test-{generator}-{skewed(options_of(environment).people)}"
    groups = options_of(environment).groups.split(",")
    own = line.groups or list(filter(None, [groups[crc32(user.encode()) % len(groups)]]))
    search = replace(line, user=user, groups=own, alone=not (line.user and isinstance(runner, WorkerRunner)))
    same = _lasting[user]
    for other in same:
        if other.body == search.body:
            other.alone = search.alone = False
    same.append(search)
    try:
        yield search
    finally:
        same[:] = [other for other in same if other is not search]


def traffic(environment: Environment) -> list[Search]:
    options = options_of(environment)
    return (
        read_traffic(options.traffic)
        if options.traffic
        else usual_traffic(environment, str(environment.host), options.index)
    )


@cache
def read_traffic(file: str) -> list[Search]:
    searches = []
    for number, line in enumerate(Path(file).read_text("utf-8-sig").split("\n"), start=1):
        try:
            searches += [Search.of(json.loads(line))] if line.strip() else []
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    if not searches:
        raise ValueError("it has no requests")
    return searches


def checked_traffic(file: str) -> str:
    try:
        return file if file and read_traffic(file) else ""
    except (OSError, ValueError) as error:
        raise ArgumentTypeError(f"cannot use {file}: {error}") from error


@cache
def usual_traffic(environment: Environment, host: str, index: str) -> list[Search]:
    """Common queries. With an index, each also goes through the proxy: by its words, and as a hybrid search."""
    vectors = index and vector_field(Client(environment, host), index)
    searches = []
    for query in QUERIES.split(", "):
        searches.append(Search({"query": query}))
        if index:
            searches.append(Search({"query": {"multi_match": {"query": query}}}, f"/{index}/_search"))
        if vectors:
            searches.append(Search(hybrid(query, *vectors), f"/{index}/_search"))
    return searches


def vector_field(client: Client, index: str) -> tuple[str, Json] | None:
    """The name and mapping of an index's first field of vectors, if the cluster can run a hybrid search on it."""
    for mapped in client.prepare(f"/{index}/_mapping").values():
        for name, mapping in fields_of(mapped["mappings"]):
            is_vector = mapping.keys() & {"dims", "dimension"}
            if is_vector and client.prepare(f"/{index}/_search", hybrid("test", name, mapping)):
                return name, mapping
    log.warning("No hybrid searches are sent, since %s has no vector field that they can use.", index)
    return None


def fields_of(mapping: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, member in mapping.get("properties", {}).items():
        yield prefix + name, member
        yield from fields_of(member, f"{prefix}{name}.")


def hybrid(query: str, name: str, mapping: Json) -> Json:
    """Words and a vector, as each product spells it. The vector is random, which costs as much as a real one."""
    chance = random.Random(query)
    direction = [chance.gauss(0, 1) for _ in range(mapping.get("dims") or mapping["dimension"])]
    vector, words = [value / math.hypot(*direction) for value in direction], {"multi_match": {"query": query}}
    if mapping["type"] == "dense_vector":
        return {"query": words, "knn": {"field": name, "query_vector": vector, "k": NEAREST, "num_candidates": 100}}
    nearest = {"knn": {name: {"vector": vector, "k": NEAREST}}}
    return {
        "query": {"hybrid": {"queries": [words, nearest], "pagination_depth": NEAREST}},
        "search_pipeline": {"phase_results_processors": [{"normalization-processor": {}}]},
    }


def options_of(environment: Environment) -> Namespace:
    return environment.parsed_options or Namespace()


def skewed(choices: int) -> int:
    """A number below `choices`, each about as likely as 1 / (itself + 3)."""
    return int(3 * (1 + choices / 3) ** random.random() - 3)


def identities(hits: list[Json]) -> list[tuple[str, str]]:
    return sorted((hit.get("_index") or "", hit["_id"]) for hit in hits)


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise Failure(f"Wrong reply: {problem}")
