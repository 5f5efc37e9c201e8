"""What serving is measured against: an empty Flask route, and the usual home-made reranker.

That one keeps impressions and clicks in Redis for everyone, the query, the task and the person. It reads them in one
pipeline and scores them with LambdaMART. It logs nothing and names no experts.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

import lightgbm
import msgspec
import numpy as np
import redis
from flask import Flask, Response, request
from numpy.typing import NDArray

from perf.bench import Running, listening
from perf.generate import Json
from reranker.core.settings import load_settings

MODEL = "lambdamart.txt"
TREES, LEAVES = 150, 8
TRAINING_SEARCHES = 1000


def prepare(events: Iterable[Json], redis_url: str, folder: Path) -> None:
    """Count a log into Redis, and fit the trees to its first searches."""
    counters: defaultdict[str, Counter[str]] = defaultdict(Counter)
    searches: dict[str, Json] = {}
    visited = set()
    for event in events:
        if event["type"] == "search":
            searches[event["id"]] = event
            for key in _keys("impressions", event):
                counters[key].update(event.get("shown", event["hits"]))
        else:
            visited.add((event["search"], event["doc"]))
            for key in _keys("clicks", searches[event["search"]]):
                counters[key][event["doc"]] += 1

    with redis.Redis.from_url(redis_url) as store:
        writes = store.pipeline(transaction=False)
        for key, counts in counters.items():
            writes.hset(key, mapping=dict(counts.items()))
        writes.execute()
        sample = list(islice(searches.values(), TRAINING_SEARCHES))
        features = np.vstack([_features(store, search, search["hits"], search["scores"]) for search in sample])
    labels = [int((search["id"], doc) in visited) for search in sample for doc in search["hits"]]
    examples = lightgbm.Dataset(features, np.array(labels), group=[len(search["hits"]) for search in sample])
    options = {"objective": "lambdarank", "num_leaves": LEAVES, "num_threads": 1, "verbose": -1}
    lightgbm.train(options, examples, TREES).save_model(folder / MODEL)


def serving(redis_url: str, folder: Path, threads: int) -> AbstractContextManager[Running]:
    """One Granian worker, as ours is, with the routes /empty and /_rerank."""
    return on_wsgi("perf.yardstick:create_app", folder, threads, redis_url=redis_url)


def on_wsgi(factory: str, folder: Path, threads: int = 1, **settings: object) -> AbstractContextManager[Running]:
    granian = [sys.executable, "-m", "granian", "--interface=wsgi", "--no-ws", f"--blocking-threads={threads}"]
    return listening(lambda port: [*granian, f"--port={port}", "--factory", factory], folder, **settings)


def create_app() -> Flask:
    app, trees = Flask(__name__), lightgbm.Booster(model_file=MODEL)
    store = redis.Redis.from_url(str(load_settings().redis_url))

    @app.post("/empty")
    def empty() -> Response:
        request.get_data()
        return Response(b"{}", mimetype="application/json")

    @app.post("/_rerank")
    def rerank() -> Response:
        asked = msgspec.json.decode(request.get_data())
        hits = asked["hits"]
        features = _features(store, asked, [hit["_id"] for hit in hits], [hit["_score"] for hit in hits])
        order = np.argsort(trees.predict(features, num_threads=1))[::-1].tolist()
        reply = {"reranked": True, "hits": [hits[place] for place in order]}
        return Response(msgspec.json.encode(reply), mimetype="application/json")

    return app


def _keys(counter: str, search: Mapping[str, Any]) -> list[str]:
    return [counter, *(f"{counter}/{scope}/{search.get(scope)}" for scope in ("query", "task", "user"))]


def _features(store: redis.Redis, search: Json, docs: list[str], scores: Sequence[float]) -> NDArray[np.float64]:
    reads = store.pipeline(transaction=False)
    for key in _keys("impressions", search) + _keys("clicks", search):
        reads.hmget(key, docs)
    counts = [[int(count) if count else 0 for count in found] for found in reads.execute()]
    return np.array([range(len(docs)), scores, *counts], dtype=np.float64).T
