"""A history as columns of numbers. Its parts are numbered on their own by tasks, and then put together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.core.documents import document_key, listed_keys
from reranker.core.events import Search, Visit
from reranker.core.garbage import no_garbage_collection
from reranker.core.history import FIRST_PAGE, LOOKED_AT, History
from reranker.ranking.recent import TrainedVisits
from reranker.ranking.relevance import observations
from reranker.training.jobs import Jobs, Kept
from reranker.training.parts import Part
from reranker.training.sparse import Array, Matrix, Numbering, compact, row_of_entries, widened
from reranker.training.tables import Blocks, Table, even_spans

ANONYMOUS = -1
WHOLE_SEARCHES = 50_000  # The blend is fitted on recent searches, so only they are kept with all their hits.
_NAMED = "user", "client", "groups", "task", "query", "doc"  # The columns whose numbers stand for names.


class Visits(Table):
    """Oldest first. A visit whose search is not in the log has a search number to itself."""

    number: Array  # Its place in the log.
    user: Array
    identified: Array  # Whether it has a user or a client.
    person: Array  # The user, or else the client. A search with neither is taken to be someone new.
    source: Array  # The same for counting people, where all visits with neither are taken to be one person's.
    groups: Array  # Its row of `Log.memberships`.
    task: Array
    query: Array
    doc: Array
    search: Array
    time: Array  # Seconds, and never in the future.
    mark: Array  # See `TrainedVisits`.
    rating: Array
    vouched: Array  # See `_is_vouched_for`.


@dataclass(frozen=True)
class Log:
    users: Array  # Their names: see `compact`.
    memberships: list[tuple[str, ...]]  # Each distinct set of groups.
    tasks: list[str]
    queries: Kept[list[str]]
    docs: Array
    visits: Visits
    levels: Blocks  # Visit by signal: see `observations`.
    shown: Blocks  # Search by document: its position, from 1.
    observed: Array  # By search: whether those positions were logged, and not just taken from the engine's order.
    whole: Kept[dict[int, bytes]]  # The searches that the blend may be fitted on, as MessagePack.

    @classmethod
    def of(cls, parts: Iterable[Part], collection: str, now: float, jobs: Jobs) -> "Log":
        """Read a history. Only searches that led to a visit are kept, which drops those typed on the way."""
        draft = _Draft(jobs)
        draft.add(_read(lambda: History([], []), collection, np.inf))
        for part in jobs.map(_read, ((part, collection, draft.first_whole) for part in parts)):
            draft.add(part)
        return draft.log(now)


@dataclass(frozen=True)
class _Numbered:
    names: dict[str, list[Any]]  # What the numbers in each of the named columns stand for.
    columns: dict[str, Array]
    levels: Array
    shown: Matrix
    observed: Array
    whole: dict[int, tuple[float, bytes]]


@no_garbage_collection()
def _read(part: Part, collection: str, first_whole: float) -> _Numbered:
    history, numbers = part(), {name: Numbering() for name in (*_NAMED, "search")}
    visits, known = history.visits, {search.id: search for search in history.searches}
    clients = [None if visit.user else visit.client for visit in visits]
    keys: dict[str, list[Any]] = {
        "user": [visit.user for visit in visits],
        "client": clients,
        "groups": [tuple(sorted(set(visit.groups))) for visit in visits],
        "task": [visit.task or "" for visit in visits],
        "query": [visit.query or "" for visit in visits],
        "doc": [document_key(visit.collection or collection, visit.doc) for visit in visits],
        "search": [(visit.search or place, visit.user) for place, visit in enumerate(visits)],
    }
    columns = {name: numbers[name].numbers(keys[name]) for name in keys}
    columns["time"] = np.array([visit.timestamp for visit in visits], float)
    columns["mark"] = np.array([TrainedVisits.mark(visit) for visit in visits], np.uint32)
    columns["vouched"] = np.array([_is_vouched_for(v, known.get(v.search), collection) for v in visits], bool)
    levels, columns["rating"] = observations(visits)

    searches = [known.get(id) for id, _ in numbers.pop("search")]
    shown = numbers["doc"].lists(_seen(search, collection) if search else () for search in searches)
    shown.data = (np.arange(1, shown.nnz + 1) - shown.indptr[row_of_entries(shown)]).astype(np.int8)
    return _Numbered(
        {name: list(numbered) for name, numbered in numbers.items()},
        columns,
        levels.astype(np.float32),
        shown,
        np.array([bool(search and search.shown) for search in searches], bool),
        {
            number: (search.timestamp, msgspec.msgpack.encode(search))
            for number, search in enumerate(searches)
            if search and len(search.hits) > 1 and search.timestamp >= first_whole
        },
    )


def _seen(search: Search, collection: str) -> Iterable[str]:
    listed = search.shown[:LOOKED_AT] or search.hits[:FIRST_PAGE]
    return dict.fromkeys(listed_keys(listed, search.collection or collection))


def _is_vouched_for(visit: Visit, search: Search | None, collection: str) -> bool:
    """A browser can claim any visit. It is believed if we, or a back end, offered that person the document."""
    if not visit.self_reported:
        return True
    if not search or search.self_reported or search.user not in (None, visit.user):
        return False
    offered = search.hits if search.hits or search.arm else search.shown  # A browser can add to `shown`.
    own = visit.collection or collection
    return (own == (search.collection or collection) and visit.doc in offered) or (own, visit.doc) in offered


class _Draft:
    """A log that is being put together, with everything numbered as it comes."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._levels, self._shown = jobs, Blocks(jobs), Blocks(jobs)
        self._numbers = {name: Numbering([""] if name == "task" else []) for name in _NAMED}
        self._visits: list[Visits] = []
        self._observed: list[Array] = []
        self.first_whole = -np.inf  # A search from before this time is not among the latest.
        self._whole: dict[int, tuple[float, bytes]] = {}

    def add(self, part: _Numbered) -> None:
        ours = {name: np.append(self._numbers[name].numbers(part.names[name]), np.int32(ANONYMOUS)) for name in _NAMED}
        earlier, columns = len(self._shown), part.columns | {name: ours[name][part.columns[name]] for name in _NAMED}
        self._visits.append(Visits().add(self._jobs, **columns | {"search": columns["search"] + earlier}))
        self._levels.append(part.levels)
        part.shown.indices = ours["doc"][part.shown.indices]
        self._shown.append(part.shown)
        self._observed.append(part.observed)
        self._whole |= {earlier + number: search for number, search in part.whole.items()}
        if len(self._whole) > 1.2 * WHOLE_SEARCHES:
            self._keep_latest()

    def _keep_latest(self) -> None:
        self.first_whole = min(sorted(time for time, _ in self._whole.values())[-WHOLE_SEARCHES:], default=-np.inf)
        self._whole = {number: search for number, search in self._whole.items() if search[0] >= self.first_whole}

    def log(self, now: float) -> Log:
        """Numbered afresh in order of time, so that it does not matter how the history was parted."""
        jobs, names = self._jobs, {name: list(self._numbers.pop(name)) for name in _NAMED}
        keys = Visits.joined((part.select("user", "mark", "time") for part in self._visits), jobs)
        by_name = np.argsort(np.argsort(np.array([*names["user"], ""], object)))
        order = np.lexsort((by_name[keys.user], keys.mark, keys.time))
        visits = Visits.joined(self._visits, jobs, order)

        counts = {name: len(each) for name, each in names.items()} | {"search": len(self._shown)}
        fresh = {name: np.full(count, -1, np.int32) for name, count in counts.items()}
        fresh["task"][0] = 0  # Having no task comes first.
        for name, numbers in fresh.items():
            visits.add(jobs, **{name: _renumbered(getattr(visits, name), numbers)})
        searches, shown = np.argsort(fresh["search"]), Blocks(jobs)
        for rows in even_spans(len(searches), 1 / 2):
            block = self._shown[searches[rows]]
            block.indices = _renumbered(block.indices.astype(np.int32), fresh["doc"])
            shown.append(widened(block, counts["doc"]))

        user, client, time = visits.user, visits.client, visits.time
        identified = (user != ANONYMOUS) | (client != ANONYMOUS)
        source = np.where(user == ANONYMOUS, counts["user"] + 1 + client, user)
        person = np.where(identified, source, counts["user"] + 1 + counts["client"] + visits.search)
        newest = time[time <= now].max(initial=time.min(initial=now))
        visits.add(jobs, number=np.arange(len(order), dtype=np.int32), time=np.minimum(time, newest))
        visits.add(jobs, identified=identified, source=source, person=person)

        def named(name: str) -> list[Any]:
            return [names[name][old] for old in np.argsort(fresh[name]).data]

        self._keep_latest()
        whole = sorted((int(fresh["search"][number]), search) for number, (_, search) in self._whole.items())
        return Log(
            compact(named("user")),
            named("groups"),
            named("task"),
            jobs.keep(named("query")),
            compact(named("doc")),
            visits.select(*Visits.__annotations__),
            Blocks(jobs, (self._levels[order[rows]] for rows in even_spans(len(order), 1 / 4))),
            shown,
            np.concatenate(self._observed)[searches],
            jobs.keep(dict(whole)),
        )


@kernel
def _renumbered(column: Array, numbers: Array) -> Array:
    """The new number of each value. Those that have none yet in `numbers` get the next, in the order they occur."""
    renumbered, taken = column.copy(), 0
    for number in numbers:
        taken += number >= 0
    for place, old in enumerate(column):
        if old != ANONYMOUS:
            if numbers[old] < 0:
                numbers[old], taken = taken, taken + 1
            renumbered[place] = numbers[old]
    return renumbered
