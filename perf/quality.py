"""Ranking quality as a user gets it: index, import and train by command, then each test row over HTTP.

python -m perf.quality PACK...
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from reranker.evaluation.metrics import ndcg
from tests.installation import Installation

# What is changed in each request.
VARIANTS = {
    "auto": {},
    "auto, no user": {"user": None},
    "auto, no task": {"task": None},
    "thesis": {"method": "thesis"},
}


def score(served, row, changes):
    scores = row.get("scores") or [None] * len(row["hits"])
    hits = [{"_id": id, "_score": score} for id, score in zip(row["hits"], scores, strict=True)]
    request = {"query": row["query"], "user": row["user"], "task": row.get("task"), "hits": hits}
    reply = served.call("POST", "/_rerank", request | {"experts": 10, "log": False} | changes)
    if grades := row.get("expert_grades"):
        gains = [grades.get(expert["user"], 0) for expert in reply["experts"]]
        return ndcg(np.array(gains, float), np.array(list(grades.values()), float))
    gains = np.array([row["grades"].get(hit["_id"], 0) for hit in reply["hits"]], float)
    return ndcg(gains, gains)


def measure(pack):
    with gzip.open(pack / "test.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        site = Installation(folder)
        site.run("index", pack / "docs.jsonl.gz")
        site.run("import", pack / "events.jsonl.gz")
        site.run("train")
        with site.serving() as served:
            return [np.mean([score(served, row, changes) for row in rows]) for changes in VARIANTS.values()]


if __name__ == "__main__":
    print(f"{'nDCG@10':<16}", *(f"{name:>14}" for name in VARIANTS))
    for pack in map(Path, sys.argv[1:]):
        print(f"{pack.name:<16}", *(f"{value:>14.3f}" for value in measure(pack.absolute())), flush=True)
