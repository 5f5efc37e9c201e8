"""A generation trained for the purpose, and judged searches that it has not seen."""

import gzip
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import msgspec

from reranker.core.documents import document_key, listed_keys
from reranker.core.errors import InvalidInput
from reranker.core.events import Visit, seal
from reranker.core.history import History
from reranker.core.settings import Settings
from reranker.formats import ReadOptions, read_documents, read_events
from reranker.ranking.ranker import RankRequest
from reranker.ranking.recent import KEPT_VISITS, NO_HISTORY, Activity, TrainedVisits, UserContext
from reranker.service.models.training import documents_of, jobs_of, learnable
from reranker.service.stores import Stores
from reranker.training.dataset import Dataset
from reranker.training.holdout import Case, cases_of
from reranker.training.jobs import Jobs
from reranker.training.log import Log
from reranker.training.parts import Part
from reranker.training.training import Trained, train

HELD_OUT = 5  # The latest one in so many.
LEAST_SEARCHES = 10

Grades = dict[str, Annotated[float, msgspec.Meta(ge=0)]]


@dataclass(frozen=True)
class Judged:
    request: RankRequest
    grades: Grades  # By document key, or by person.
    context: UserContext = NO_HISTORY
    seen: list[bool] | None = None  # Which hits the person could have seen, if not all.


@dataclass(frozen=True)
class Trial:
    trained: Trained
    searches: list[Judged]
    of_experts: bool = False


class TestRow(msgspec.Struct, kw_only=True):
    query: str
    hits: Annotated[list[str], msgspec.Meta(min_length=1)]
    scores: list[float | None] = []
    user: str | None = None
    task: str | None = None
    grades: Grades = {}
    expert_grades: Grades = {}

    def __post_init__(self) -> None:
        if self.scores and len(self.scores) != len(self.hits):
            raise ValueError("`scores` and `hits` differ in length")
        if not any([*self.grades.values(), *self.expert_grades.values()]):
            raise ValueError("a row needs `grades` or `expert_grades` with one above 0")


def from_pack(pack: Path, settings: Settings) -> Trial:
    """A pack is a folder with `docs`, `events` and `test`, each .jsonl or .jsonl.gz."""
    rows, now, collection = list(_test_rows(_file(pack, "test"))), datetime.now(UTC), settings.index
    history = History.of(seal(event, now)[1] for event in read_events(_file(pack, "events"), ReadOptions()))
    documents = read_documents(_file(pack, "docs"), ReadOptions(), settings.metadata)
    keyed = {document_key(collection, document["id"]): document for document in documents}
    if not (rows and history.visits):
        raise InvalidInput(f"{pack} needs at least one visit and one test row.")
    log = Log.of([lambda: history], collection, now.timestamp(), Jobs())
    dataset = Dataset.of(log, lambda _: keyed.items(), settings, Jobs())
    of_experts = bool(rows[0].expert_grades)
    searches = [
        Judged(
            RankRequest(row.query, listed_keys(row.hits, collection), row.scores, row.user, row.task),
            row.expert_grades
            if of_experts
            else dict(zip(listed_keys(row.grades, collection), row.grades.values(), strict=True)),
        )
        for row in rows
    ]
    return Trial(train(dataset, settings)[0], searches, of_experts)


def from_journal(stores: Stores) -> Trial:
    """Grades are the visits' relevance, corrected for position. As when serving, a person's own visits act at once."""
    with jobs_of(stores) as jobs:
        return _from_journal(stores, jobs)


def _from_journal(stores: Stores, jobs: Jobs) -> Trial:
    settings, policy = stores.settings, stores.shared.policy(stores.shared.read())

    def dataset_of(parts: Iterable[Part], readers: Jobs) -> Dataset:
        log = Log.of(parts, settings.index, time.time(), readers)
        return Dataset.of(log, documents_of(stores, policy), settings, jobs)

    held = _latest_cases(dataset_of(learnable(stores, policy, jobs), jobs), settings)
    since: dict[str | None, list[Visit]] = defaultdict(list)

    def earlier(part: Part) -> History:
        """What came before the held-out searches. Later visits are set aside, so this must run in this process."""
        history = part()
        cut = bisect_left(history.visits, held[0].time, key=attrgetter("timestamp"))
        for visit in history.visits[cut:]:
            since[visit.user].append(msgspec.structs.replace(visit, collection=visit.collection or settings.index))
        return History(history.searches, history.visits[:cut])

    parts = (partial(earlier, part) for part in learnable(stores, policy, jobs))
    trained, _ = train(dataset_of(parts, replace(jobs, count=1)), settings)
    searches = []
    for case in held:
        own = [visit for visit in since[case.request.user] if visit.user and visit.timestamp < case.time]
        context = UserContext(Activity(own[-KEPT_VISITS:]), TrainedVisits(), trained.model.relevance)
        grades = {doc: gain for doc, gain in zip(case.request.docs, case.corrected_gains.tolist(), strict=True) if gain}
        searches.append(
            Judged(msgspec.structs.replace(case.request, time=case.time), grades, context, (case.examined > 0).tolist())
        )
    return Trial(trained, searches)


def _latest_cases(dataset: Dataset, settings: Settings) -> list[Case]:
    cases = cases_of(dataset, settings)
    held = cases[-(len(cases) // HELD_OUT) :]
    if len(cases) < LEAST_SEARCHES or held[0].time <= dataset.visits.time[0]:
        raise InvalidInput(
            f"Evaluating takes {LEAST_SEARCHES} searches at different times, each with its hits and a useful visit "
            f"to one of them. The journal has {len(cases)}."
        )
    return held


def _file(pack: Path, stem: str) -> Path:
    for file in pack / f"{stem}.jsonl.gz", pack / f"{stem}.jsonl":
        if file.exists():
            return file
    raise InvalidInput(f"{pack} has no {stem}.jsonl or {stem}.jsonl.gz.")


def _test_rows(file: Path) -> Iterator[TestRow]:
    try:
        lines = (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode("utf-8-sig")
    except (OSError, EOFError, ValueError) as error:
        raise InvalidInput(f"Cannot read {file}: {error}") from error
    for number, line in enumerate(lines.split("\n"), start=1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=TestRow)
        except msgspec.DecodeError as error:
            raise InvalidInput(f"{file}, line {number}: {error}") from error
