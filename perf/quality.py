"""Ranking quality on packs, as a Markdown table: `python -m perf.quality PACK...`.

Methods are measured as a user gets them: index, import and train by command, then each test row over HTTP.
The ablation and the damaged logs need many trainings, so those run in this process.
"""

import gzip
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, get_args
from unittest.mock import patch

import click
import msgspec
import numpy as np

from perf.bench import progress
from perf.generate import write_lines
from perf.installation import Installation, Served
from perf.report import print_table
from reranker.core.settings import Method, Settings
from reranker.evaluation.comparison import compare
from reranker.evaluation.trials import Trial, from_pack
from reranker.ranking.metrics import ndcg
from reranker.ranking.signals import Signal
from reranker.training import training
from reranker.training.blend import Example
from reranker.training.check import choose_blend

Json = dict[str, Any]
Scores = Iterator[tuple[str, float]]

REQUESTS: dict[str, Json] = {f"`{method}`": {"method": method} for method in get_args(Method)} | {
    "`auto`, no task sent": {"task": None},
}
FAMILIES = {
    "title, coverage, length": ("TITLE_", "QUERY_", "CONTENT_"),
    "UTWI, fuzzy": ("UTWI", "FUZZY"),
    "like queries": ("SAME_", "SIMILAR_"),
    "topic, task": ("TOPIC_", "TASK_"),
    "everyone's visits": ("ALL_",),
    "own history": ("OWN_", "LIKE_OWN_"),
    "like content": ("LIKE_",),
}
SEEDS = range(3)


def read(file: Path) -> list[Json]:
    with gzip.open(file) as lines:
        return [json.loads(line) for line in lines]


def over_http(pack: Path) -> Scores:
    rows = read(pack / "test.jsonl.gz")
    with TemporaryDirectory() as folder:
        stores = Installation(folder, experts="everyone")
        stores.run("index", pack / "docs.jsonl.gz")
        stores.run("import", pack / "events.jsonl.gz")
        stores.run("train")
        with stores.serving() as served:
            for name, changes in REQUESTS.items():
                if "grades" in rows[0] or changes.get("method") in ("auto", "thesis"):
                    yield name, _served_mean(served, rows, changes)
            known = {event.get("user") for event in read(pack / "events.jsonl.gz")}
            if returning := [row for row in rows if row["user"] in known]:
                yield "`auto`, returning people only", _served_mean(served, returning, {})
                yield "`auto`, the same with no user sent", _served_mean(served, returning, {"user": None})


def ablated(pack: Path) -> Scores:
    """The blend is chosen and fitted again without each family of signals."""
    with patch.object(training, "choose_blend", wraps=choose_blend) as chosen:
        trial = from_pack(pack, Settings())
    yield "Engine", compare(trial, []).methods["engine"].ndcg
    for family, prefixes in FAMILIES.items():
        kept = np.array([not signal.name.startswith(prefixes) for signal in Signal])
        blend, _ = choose_blend([Example(each.case, each.signals * kept) for each in chosen.call_args.args[0]])
        blend = msgspec.structs.replace(blend, slopes=(blend.slopes * kept[:, None]).tolist())
        trained = replace(trial.trained, model=msgspec.structs.replace(trial.trained.model, blend=blend))
        yield f"`auto` less {family}", _auto(replace(trial, trained=trained))


def damaged(pack: Path) -> Scores:
    events = read(pack / "events.jsonl.gz")
    searches = {event["id"]: event for event in events if event["type"] == "search"}
    visits = [event for event in events if event["type"] == "visit"]

    def shuffled(chance: Random) -> list[Json]:
        docs = chance.sample([visit["doc"] for visit in visits], len(visits))
        return [visit | {"doc": doc} for visit, doc in zip(visits, docs, strict=True)]

    def at_random(chance: Random) -> list[Json]:
        return [visit | {"doc": chance.choice(searches[visit["search"]]["hits"] or [visit["doc"]])} for visit in visits]

    damages: dict[str, Callable[[Random], list[Json]]] = {
        "visits shuffled": shuffled,
        "visits to random hits": at_random,
        "only 20 visits": lambda chance: chance.sample(visits, 20),
    }
    for name, damage in damages.items():
        logs = ([*searches.values(), *damage(Random(seed))] for seed in SEEDS)
        yield f"`auto`, {name} (worst of {len(SEEDS)})", min(_auto(_trial(pack, log)) for log in logs)
    taskless = _trial(pack, [event | {"task": None} for event in events])
    rows = [replace(row, ask=msgspec.structs.replace(row.ask, task=None)) for row in taskless.searches]
    yield "`auto`, no tasks in the log either", _auto(replace(taskless, searches=rows))


def _served_mean(served: Served, rows: list[Json], changes: Json) -> float:
    return float(np.mean([_served_ndcg(served, row, changes) for row in rows]))


def _served_ndcg(served: Served, row: Json, changes: Json) -> float:
    scores = row.get("scores") or [None] * len(row["hits"])
    hits = [{"_id": id, "_score": score} for id, score in zip(row["hits"], scores, strict=True)]
    request = {"query": row["query"], "user": row["user"], "task": row.get("task"), "hits": hits}
    reply = served.call("POST", "/_rerank", request | {"experts": 10, "log": False} | changes)
    if grades := row.get("expert_grades"):
        gains = np.array([grades.get(expert["user"], 0) for expert in reply["experts"]], float)
        return ndcg(gains, np.array(list(grades.values()), float))
    gains = np.array([row["grades"].get(hit["_id"], 0) for hit in reply["hits"]], float)
    return ndcg(gains, gains)


def _trial(pack: Path, events: list[Json]) -> Trial:
    with TemporaryDirectory() as folder:
        for name in "docs.jsonl.gz", "test.jsonl.gz":
            Path(folder, name).symlink_to(pack / name)
        write_lines(Path(folder, "events.jsonl"), events)
        return from_pack(Path(folder), Settings())


def _auto(trial: Trial) -> float:
    return compare(trial, ["auto"]).methods["auto"].ndcg


@click.command()
@click.argument("packs", nargs=-1, required=True, type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--quick", is_flag=True, help="Only the methods.")
def main(packs: list[Path], quick: bool) -> None:
    """The mean is over the packs that judge documents."""
    of_documents = [pack for pack in packs if "grades" in read(pack / "test.jsonl.gz")[0]]
    table: dict[str, dict[Path, float]] = {}
    for pack in packs:
        progress(f"Measuring {pack.name}")
        for measure in [over_http] if quick or pack not in of_documents else [over_http, ablated, damaged]:
            for name, score in measure(pack):
                table.setdefault(name, {})[pack] = score
    rows = [
        [
            name,
            *(f"{scores[pack]:.4f}" if pack in scores else "" for pack in packs),
            f"{np.mean([scores[pack] for pack in of_documents]):.4f}" if len(scores) >= len(of_documents) > 0 else "",
        ]
        for name, scores in table.items()
    ]
    print_table("nDCG@10", ["", *(pack.name for pack in packs), "Mean"], rows)


if __name__ == "__main__":
    main()
