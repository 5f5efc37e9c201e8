"""Ranking quality on packs, as a Markdown table: `python -m perf.quality PACK...`.

Each pack starts from a prior that was learned without any pack of its source, which is its name up to the first dash.
Methods are measured as a user gets them: index, import and train by command, then each test row over HTTP.
The ablation and the cut and damaged logs need many trainings, so those run in this process.
"""

import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, get_args
from unittest.mock import patch
from urllib.parse import quote

import click
import msgspec
import numpy as np

from perf.bench import progress
from perf.generate import write_lines
from perf.installation import Installation, Served
from perf.prior import PACKS, examples_by_pack, prior_file
from perf.report import print_table
from reranker.core.settings import Method, Settings
from reranker.evaluation.comparison import compare
from reranker.evaluation.trials import Trial, from_pack
from reranker.ranking.blend import Blend
from reranker.ranking.metrics import ndcg
from reranker.ranking.signals import SIGNALS
from reranker.training import training
from reranker.training.blend import Example, fit_blend
from reranker.training.check import choose_blend

Json = dict[str, Any]
Scores = Iterator[tuple[str, float]]

REQUESTS: dict[str, Json] = {f"`{method}`": {"method": method} for method in get_args(Method)} | {
    "`auto`, no user sent": {"user": None},
    "`auto`, no task sent": {"task": None},
}
FAMILIES = {
    "title, coverage, length": ("title_", "query_", "content_"),
    "likeness to the top hits": ("like_top_",),
    "like queries": ("same_", "similar_"),
    "everyone's visits": ("other_query_", "all_rate", "all_lately", "like_chosen"),
    "own visits and skips": ("own_visits", "own_repeat", "own_skips"),
    "taste": ("own_taste", "like_own_"),
    "covisits, neighbours": ("own_covisits", "own_neighbours"),
    "fields": ("all_fields", "own_fields", "task_fields"),
    "task, UTWI": ("task_", "utwi"),
}
CUTS = 50, 200, 1_000
SEEDS = range(2)
RELATED = 10


def read(file: Path) -> list[Json]:
    with gzip.open(file) as lines:
        return [json.loads(line) for line in lines]


def over_http(pack: Path, prior: Path) -> Scores:
    rows = read(pack / "test.jsonl.gz")
    with TemporaryDirectory() as folder:
        installation = Installation(folder, experts="everyone", prior=prior)
        installation.run("index", pack / "docs.jsonl.gz")
        installation.run("import", pack / "events.jsonl.gz")
        installation.run("train")
        with installation.serving() as served:
            for name, changes in REQUESTS.items():
                if "grades" in rows[0] or changes.get("method") in ("auto", "thesis"):
                    yield name, _served_mean(served, rows, changes)
            histories = _histories(pack)
            if all(row["user"] in histories and len(row.get("grades", ())) == 1 for row in rows):
                yield from _related(served, rows, histories)


def ablated(pack: Path, prior: Path) -> Scores:
    """The blend is fitted again without each family of signals."""
    with patch.object(training, "choose_blend", wraps=choose_blend) as chosen:
        trial = from_pack(pack, Settings(prior=prior))
    examples, start = chosen.call_args.args

    def quality(blend: Blend) -> float:
        model = msgspec.structs.replace(trial.trained.model, blend=blend)
        return _auto(replace(trial, trained=replace(trial.trained, model=model)))

    yield "Engine", compare(trial, []).methods["engine"].ndcg
    yield "`auto`, the prior alone", quality(start)
    yield "`auto` less the fuzzy rules", quality(Blend(trial.trained.model.blend.slopes))
    for family, prefixes in FAMILIES.items():
        kept = [not name.startswith(prefixes) for name in SIGNALS]
        blend = fit_blend([Example(each.case, each.signals * kept) for each in examples], start)
        slopes = {name: slope for name, slope in blend.slopes.items() if not name.startswith(prefixes)}
        yield f"`auto` less {family}", quality(Blend(slopes, blend.rules))


def damaged(pack: Path, prior: Path) -> Scores:
    events = read(pack / "events.jsonl.gz")
    searches = {event["id"]: event for event in events if event["type"] == "search"}
    visits = [event for event in events if event["type"] == "visit"]

    def shuffled(chance: Random) -> list[Json]:
        docs = chance.sample([visit["doc"] for visit in visits], len(visits))
        return [visit | {"doc": doc} for visit, doc in zip(visits, docs, strict=True)]

    def at_random(chance: Random) -> list[Json]:
        return [v | {"doc": chance.choice(searches[v["search"]].get("hits") or [v["doc"]])} for v in visits]

    def quality(kept: list[Json]) -> float:
        with TemporaryDirectory() as folder:
            for name in "docs.jsonl.gz", "test.jsonl.gz":
                Path(folder, name).symlink_to(pack / name)
            write_lines(Path(folder, "events.jsonl"), [*searches.values(), *kept])
            return _auto(from_pack(Path(folder), Settings(prior=prior)))

    for count in CUTS:
        yield f"`auto`, only the latest {count:,} visits", quality(visits[-count:])
    for name, damage in ("visits shuffled", shuffled), ("visits to random hits", at_random):
        yield f"`auto`, {name} (worse of {len(SEEDS)})", min(quality(damage(Random(seed))) for seed in SEEDS)


def _histories(pack: Path) -> dict[str, list[str]]:
    """Each person's documents, oldest first."""
    users, histories = {}, defaultdict(list)
    for event in read(pack / "events.jsonl.gz"):
        users[event["id"]] = user = event.get("user") or users.get(event.get("search"))
        if event["type"] == "visit":
            histories[user].append(event["doc"])
    return histories


def _related(served: Served, rows: list[Json], histories: dict[str, list[str]]) -> Scores:
    """How often a person's next document is among the ten that are suggested beside their last one."""
    readers = defaultdict(list)
    for history in histories.values():
        for doc in set(history):
            readers[doc].append(history)
    popular = sorted(readers, key=lambda doc: -len(readers[doc]))

    def nearest(doc: str) -> list[str]:
        together = Counter(other for history in readers[doc] for other in set(history))
        return sorted(together, key=lambda other: (-together[other] / (len(readers[other]) + 5) ** 0.5, other))

    suggesters: dict[str, Callable[[str], list[str]]] = {
        "`related`": lambda doc: [
            hit["_id"] for hit in served.call("GET", f"/_rerank/related?doc={quote(doc)}")["hits"]
        ],
        "item-kNN": nearest,
        "the most popular": lambda _: popular[: RELATED + 1],
    }
    pairs = [(histories[row["user"]][-1], *row["grades"]) for row in rows]
    for name, suggest in suggesters.items():
        found = [after in [doc for doc in suggest(last) if doc != last][:RELATED] for last, after in pairs]
        yield f"Next document among ten from {name}", float(np.mean(found))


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


def _auto(trial: Trial) -> float:
    return compare(trial, ["auto"]).methods["auto"].ndcg


@click.command()
@PACKS
@click.option("--quick", is_flag=True, help="Only the methods.")
def main(packs: list[Path], quick: bool) -> None:
    """The mean is over the packs that judge documents."""
    of_documents = [pack for pack in packs if "grades" in read(pack / "test.jsonl.gz")[0]]
    table: dict[str, dict[Path, float]] = {}
    examples = examples_by_pack(of_documents)
    for pack in packs:
        progress(f"Measuring {pack.name}")
        with TemporaryDirectory() as folder:
            prior, source = Path(folder, "prior.toml"), pack.name.partition("-")[0]
            prior.write_text(
                prior_file(examples[other] for other in examples if other.name.partition("-")[0] != source)
            )
            for measure in [over_http] if quick or pack not in of_documents else [over_http, ablated, damaged]:
                for name, score in measure(pack, prior):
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
