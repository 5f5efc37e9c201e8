"""The records of users, groups and tasks. `ranking.records` says what each part holds."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from scipy.sparse import diags_array

from reranker.ranking.recent import KEPT_VISITS, TrainedVisits
from reranker.ranking.records import GROUP, TASK, TRAINED_VISITS, USER, Group, Task, User, find_key
from reranker.ranking.signals.user import COVISIT_RECENCY, TASTE_RECENCY
from reranker.ranking.tasks import NO_TASK
from reranker.training.dataset import Dataset, WeighedVisits
from reranker.training.fields import affinities, choices
from reranker.training.jobs import Jobs
from reranker.training.log import ANONYMOUS
from reranker.training.packing import Records, dense_part, packed
from reranker.training.readings import Readings, own_readings
from reranker.training.sparse import (
    ANY_WIDTH,
    Array,
    Matrix,
    Numbering,
    aligned,
    refill,
    shares,
    sum_by,
    to_unit,
    top_k,
    unit_rows,
    widened,
)
from reranker.training.tables import Blocks
from reranker.training.taste import Taste
from reranker.training.weights import LEAST_PEOPLE

# How many entries a part keeps. A request only looks its hits up in the long ones.
TASKS, SHORT, SKIPPED, LONG = 12, 128, 256, 2_048
OWN_PRIOR, SHARED_PRIOR = 3, 10  # An affinity starts from so many visits, all of them expected.
MOST_VOTES = 30  # What one person's visits can add up to in an affinity that is shared with others.


class People:
    """What each person, each group and those on each task tend to read."""

    def __init__(self, dataset: Dataset, readings: Readings, taste: Taste, appeal: Array) -> None:
        self._dataset, self._visits, self._corpus = dataset, dataset.visits, dataset.corpus
        self._readings, self._taste, self._appeal = readings, taste, appeal
        self._shape, jobs = (len(dataset.log.users), len(dataset.corpus.docs)), dataset.jobs
        self._tastes = jobs.keep(taste.vectors.combined(_leanings(readings, TASTE_RECENCY, self._shape)))
        self._covisits = jobs.keep(taste.covisits.combined(_leanings(readings, COVISIT_RECENCY, self._shape)))
        votes, person = self._visits.votes, self._visits.person
        useful = votes * self._visits.usefulness * self._visits.faded / max(dataset.mean_relevance, 0.1)
        self._shared = jobs.keep(useful * np.minimum(1, MOST_VOTES / np.bincount(person, votes)[person]))
        # Choices are judged against everyone's, so that an affinity is what sets its owner apart.
        self._usual = self._facet_shares(np.bincount(self._visits.doc, useful, self._shape[1]))

    def users(self, users: Array, profiles: Matrix) -> Records:
        tasks = ((self._task(*share, profiles),) for share in self._visits.by("person", users, base_cost=4))
        for records in self._dataset.jobs.map(_Users.records, tasks):
            yield from records.items()

    def groups(self) -> Records:
        """A group says nothing until it has three people, and names no document that fewer of them have read."""
        visits, readings, (users, docs) = self._visits, self._readings, self._shape
        names, memberships = Numbering(), self._dataset.log.memberships
        groups = widened(names.lists(memberships), len(names)).T.tocsr()
        if not names:
            return
        membership = np.where(visits.trusted & (visits.user != ANONYMOUS), visits.groups, -1)
        members = refill(groups @ sum_by(membership, visits.user, 1, (len(memberships), users)), 1)
        large = diags_array(members.sum(axis=1) >= LEAST_PEOPLE, dtype=np.float32, format="csr")
        groups, members = large @ groups, large @ members
        chosen, expected = self._choices(membership, len(memberships), self._appeal, self._usual)
        amounts = readings.vote * visits.faded[readings.visit], readings.vote > 0
        kind, shape = membership[readings.visit], (len(memberships), docs)
        useful, readers = (groups @ sum_by(kind, readings.doc, each, shape) for each in amounts)
        parts = {
            Group.DOCS: top_k(refill(useful, useful.data * (aligned(useful, readers).data >= LEAST_PEOPLE)), LONG),
            Group.FIELDS: affinities(groups @ chosen, groups @ expected, SHARED_PRIOR),
            Group.TASTE: dense_part(to_unit(shares(members) @ to_unit(self._tastes().copy(), slack=0.25), slack=0.1)),
        }
        yield from packed([GROUP + name for name in names], np.arange(len(names)), parts).items()

    def tasks(self) -> Records:
        task, names = self._visits.task, self._dataset.log.tasks
        task = np.where(self._dataset.shared_tasks[task] & (task != NO_TASK), task, -1)
        fields = affinities(*self._choices(task, len(names), self._appeal, self._usual), SHARED_PRIOR)
        yield from packed([TASK + name for name in names], np.arange(len(names)), {Task.FIELDS: fields}).items()

    def everyones_affinity(self) -> Array:
        """For each document's facets, against what the engine offered."""
        even, everyone = np.ones(self._shape[1], np.float32), np.zeros(len(self._visits), np.int8)
        counts = self._choices(everyone, 1, even, self._facet_shares(even))
        affinity: Array = self._corpus.facets @ affinities(*counts, SHARED_PRIOR).toarray()[0]
        return affinity

    def _facet_shares(self, popularity: Array) -> Array:
        usual: Array = popularity @ self._corpus.facets / max(popularity.sum(), 1e-9)
        return usual

    def _choices(self, owner: Array, owners: int, appeal: Array, usual: Array) -> tuple[Matrix, Matrix]:
        looks, facets = self._dataset.looks, self._corpus.facets
        return choices(self._visits, owner, owners, self._shared(), looks, facets, appeal, usual)

    def _task(self, users: Array, visits: WeighedVisits, profiles: Matrix) -> "_Users":
        docs, (searches, search) = np.unique(visits.doc), np.unique(visits.search, return_inverse=True)
        visits.columns |= {"user": np.searchsorted(users, visits.user), "search": search}
        return _Users(
            names=self._dataset.log.users[users].tolist(),
            numbers=users,
            visits=visits,
            mean_relevance=self._dataset.mean_relevance,
            looks=self._dataset.looks[searches],
            observed=self._dataset.log.observed[searches],
            docs=docs,
            content=self._corpus.content[docs],
            neighbours=self._taste.neighbours[docs],
            facets=(self._corpus.facets, self._appeal, self._usual),
            parts={
                User.PROFILE: top_k(profiles[users], SHORT),
                User.TASTE: dense_part(self._tastes()[users]),
                User.COVISITS: dense_part(self._covisits()[users]),
            },
        )


@dataclass(frozen=True)
class _Users:
    """One task's users, with all their visits. In those, users and searches are numbered from 0."""

    names: list[str]
    numbers: Array
    visits: WeighedVisits
    mean_relevance: float
    looks: Matrix  # By search, as is `observed`.
    observed: Array
    docs: Array  # Those that they read, for which `content` and `neighbours` have rows.
    content: Matrix
    neighbours: Matrix
    facets: tuple[Matrix, Array, Array]  # The last arguments of `choices`.
    parts: dict[User, Any]  # Those that are ready.

    def records(self) -> dict[str, bytes]:
        visits = self.visits
        readings, of_visit = own_readings(visits, self.mean_relevance)
        shape, rated = (len(self.names), self.looks.shape[1]), readings[readings.rated]
        weight = visits.own_votes * visits.faded

        def sums(columns: Array, amounts: Array, width: int = ANY_WIDTH) -> Matrix:
            return sum_by(visits.user, columns, amounts, (shape[0], width))

        def of_latest(recency: float, rows: Matrix) -> Matrix:
            return top_k(top_k(_leanings(readings, recency, shape), SHORT)[:, self.docs] @ rows, SHORT)

        useful = weight * visits.usefulness * (readings.leaning > 0)[of_visit]
        per_look = (self.observed / np.maximum(self.looks.sum(axis=1), 1))[visits.search] * weight
        chosen = weight * visits.usefulness / max(self.mean_relevance, 0.1)
        counts = choices(visits, visits.user, shape[0], chosen, Blocks(Jobs(), [self.looks]), *self.facets)
        parts = self.parts | {
            User.DOCS: top_k(sums(visits.doc, useful), LONG),
            User.RATINGS: top_k(sum_by(rated.user, rated.doc, rated.leaning, shape), LONG),
            User.FINDS: top_k(sums(find_key(visits.doc.astype(np.int64), visits.query), useful, 2**31), LONG),
            User.SKIPPED: top_k(sums(visits.search, per_look, len(self.observed)) @ self.looks, SKIPPED),
            User.CONTENT: unit_rows(of_latest(TASTE_RECENCY, self.content), slack=0.25),
            User.FIELDS: affinities(*counts, OWN_PRIOR),
            User.TASKS: top_k(shares(sums(visits.task, weight), slack=2), TASKS),
            User.NEIGHBOURS: of_latest(COVISIT_RECENCY, self.neighbours),
        }
        return packed([USER + name for name in self.names], self.numbers, parts) | dict(self._trained_visits())

    def _trained_visits(self) -> Records:
        """For each user, the latest visits that this generation has learned from."""
        order, marks, times = np.argsort(self.visits.user, kind="stable"), self.visits.mark, self.visits.time
        ends = np.cumsum(np.bincount(self.visits.user, minlength=len(self.names)))
        for name, own in zip(self.names, np.split(order, ends), strict=False):
            # Those at the very time of the cut may lie on either side of it.
            cut = [float(np.nextafter(times[own[-KEPT_VISITS - 1]], np.inf))] if len(own) > KEPT_VISITS else []
            yield TRAINED_VISITS + name, msgspec.msgpack.encode(TrainedVisits(marks[own[-KEPT_VISITS:]].tolist(), *cut))


def _leanings(readings: Readings, recency: float, shape: tuple[int, int]) -> Matrix:
    """User by document, with the latest counting most."""
    return sum_by(readings.user, readings.doc, readings.leaning / (1 + readings.since) ** recency, shape)
