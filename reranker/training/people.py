"""The records of users, groups and tasks. `ranking.records` says what each part holds."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from reranker.ranking.records import GROUP, TASK, USER, Group, Task, User, find_key
from reranker.ranking.signals.user import COVISIT_RECENCY, TASTE_RECENCY
from reranker.ranking.tasks import NO_TASK
from reranker.training.dataset import Dataset
from reranker.training.fields import Choices
from reranker.training.log import ANONYMOUS, numbering
from reranker.training.packing import Packed, dense_part
from reranker.training.readings import Readings
from reranker.training.sparse import (
    Array,
    Matrix,
    aligned,
    from_lists,
    refill,
    shares,
    sum_by,
    top_k,
    top_k_of_product,
    unit_rows,
)
from reranker.training.taste import Taste, to_unit
from reranker.training.weights import LEAST_PEOPLE

# How many entries a part keeps. A request only looks its hits up in the long ones.
TASKS, SHORT, SKIPPED, LONG = 12, 128, 256, 2_048
OWN_PRIOR, SHARED_PRIOR = 3, 10  # An affinity starts from so many visits, all of them expected.
MOST_VOTES = 30  # What one person's visits can add up to in an affinity that is shared with others.


class People:
    """What each person, each group and those on each task tend to read."""

    def __init__(
        self, dataset: Dataset, readings: Readings, taste: Taste, looks: Matrix, appeal: Array, fading: Array
    ) -> None:
        self._dataset, self._visits, self._corpus = dataset, dataset.visits, dataset.corpus
        self._readings, self._taste, self._fading = readings, taste, fading
        self._shape = len(dataset.corpus.people), len(dataset.corpus.docs)
        self._useful = dataset.usefulness * fading / max(dataset.mean_relevance, 0.1)
        self._looks, self._appeal = looks, appeal

    def users(self, profiles: Matrix) -> Packed:
        dataset, visits, readings, users = self._dataset, self._visits, self._readings, self._shape[0]
        weight = dataset.own_votes * self._fading
        useful = weight * dataset.usefulness * (readings.leaning > 0)[readings.of_visit]
        docs, rated = sum_by(visits.user, visits.doc, useful, self._shape), readings.rated
        ratings = sum_by(readings.user[rated], readings.doc[rated], readings.leaning[rated], self._shape)
        finds = sum_by(visits.user, find_key(visits.doc.astype(np.int64), dataset.query), useful, (users, 2**31))
        tasks = sum_by(visits.user, visits.task, weight, (users, len(dataset.log.tasks)))
        latest = self._leanings(COVISIT_RECENCY)
        content = top_k_of_product(top_k(self._leanings(TASTE_RECENCY), SHORT), self._corpus.content, SHORT)
        parts = {
            User.PROFILE: top_k(profiles, SHORT),
            User.DOCS: top_k(docs, LONG),
            User.RATINGS: top_k(ratings, LONG),
            User.FINDS: top_k(finds, LONG),
            User.SKIPPED: self._skipped(weight),
            User.CONTENT: unit_rows(content, slack=0.25),
            User.FIELDS: self._choices.affinities(self._of(visits.user, users, dataset.own_votes), OWN_PRIOR),
            User.TASKS: top_k(shares(tasks, slack=2), TASKS),
            User.NEIGHBOURS: top_k_of_product(top_k(latest, SHORT), self._taste.neighbours, SHORT),
            User.TASTE: dense_part(self._tastes),
            User.COVISITS: dense_part(latest @ self._taste.covisits),
        }
        return Packed(USER, self._corpus.people, parts)

    def groups(self) -> Packed:
        """A group says nothing until it has three people, and names no document that fewer of them have read."""
        visits, readings, (users, docs) = self._visits, self._readings, self._shape
        names, memberships = numbering(), self._dataset.log.memberships
        numbers = [names[group] for groups in memberships for group in groups]
        groups = from_lists(map(len, memberships), numbers, len(names)).T.tocsr()
        membership = np.where(self._dataset.trusted & (visits.user != ANONYMOUS), visits.groups, -1)

        def sums(rows: Array, columns: Array, amounts: ArrayLike, width: int) -> Matrix:
            return groups @ sum_by(rows, columns, amounts, (len(memberships), width))

        members = refill(sums(membership, visits.user, 1, users), 1)
        large = diags_array(members.sum(axis=1) >= LEAST_PEOPLE, dtype=np.float32, format="csr")
        groups, members = large @ groups, large @ members
        useful = sums(membership[readings.visit], readings.doc, readings.vote * self._fading[readings.visit], docs)
        readers = aligned(useful, sums(membership[readings.visit], readings.doc, readings.vote > 0, docs))
        votes = groups @ self._of(membership, len(memberships), self._shared)
        parts = {
            Group.DOCS: top_k(refill(useful, useful.data * (readers.data >= LEAST_PEOPLE)), LONG),
            Group.FIELDS: self._choices.affinities(votes, SHARED_PRIOR),
            Group.TASTE: dense_part(to_unit(shares(members) @ to_unit(self._tastes.copy(), slack=0.25), slack=0.1)),
        }
        return Packed(GROUP, list(names), parts)

    def tasks(self) -> Packed:
        task, names = self._visits.task, self._dataset.log.tasks
        task = np.where(self._dataset.shared_tasks[task] & (task != NO_TASK), task, -1)
        affinities = self._choices.affinities(self._of(task, len(names), self._shared), SHARED_PRIOR)
        return Packed(TASK, names, {Task.FIELDS: affinities})

    def everyones_affinity(self) -> Array:
        """For each document's facets, against what the engine offered."""
        facets, visits, even = self._corpus.facets, self._visits, np.ones(self._shape[1], np.float32)
        choices = Choices(facets, visits.doc, visits.search, self._looks, even, even)
        everyone = self._of(np.zeros(len(visits), int), 1, self._shared)
        affinity: Array = facets @ choices.affinities(everyone, SHARED_PRIOR).toarray()[0]
        return affinity

    @cached_property
    def _tastes(self) -> Array:
        tastes: Array = self._leanings(TASTE_RECENCY) @ self._taste.vectors
        return tastes

    @cached_property
    def _shared(self) -> Array:
        votes, person = self._dataset.votes, self._visits.person
        shared: Array = votes * np.minimum(1, MOST_VOTES / np.bincount(person, votes)[person])
        return shared

    @cached_property
    def _choices(self) -> Choices:
        """Against what everyone would have chosen, so that an affinity is what sets its owner apart."""
        visits, looks = self._visits, self._looks
        popularity = np.bincount(visits.doc, self._dataset.votes * self._useful, self._shape[1])
        return Choices(self._corpus.facets, visits.doc, visits.search, looks, self._appeal, popularity)

    def _skipped(self, weight: Array) -> Matrix:
        visits, observed = self._visits, self._dataset.log.observed
        amounts = (observed / np.maximum(self._looks.sum(axis=1), 1))[visits.search] * weight
        searches = sum_by(visits.user, visits.search, amounts, (self._shape[0], len(observed)))
        return top_k_of_product(searches, self._looks, SKIPPED)

    def _leanings(self, recency: float) -> Matrix:
        """User by document, with the latest counting most."""
        readings = self._readings
        return sum_by(readings.user, readings.doc, readings.leaning / (1 + readings.since) ** recency, self._shape)

    def _of(self, owner: Array, owners: int, votes: Array) -> Matrix:
        """Owner by visit: its useful votes."""
        return sum_by(owner, np.arange(len(owner)), votes * self._useful, (owners, len(owner)))
