"""The user weight's signals: what this person has read, what that says of their taste, and what their groups read."""

import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.content import content_matches
from reranker.ranking.records import Doc, Group, User, number, part, total_size
from reranker.ranking.signals.registry import EITHER_WAY, declare
from reranker.ranking.vectors import (
    VACANT,
    Dense,
    Floats,
    Integers,
    Vector,
    add_dense,
    add_vector,
    dense_dot,
    dot,
    get,
    length,
    roomy_table,
    table_of,
    value_in,
    volume,
)

_HELPED, _DISAPPOINTED = "It has helped you before", "You did not find it useful before"
_LIKE_YOURS, _READ_TOGETHER = "It is like what you read", "People read it along with what you read"
# On some sites people come back to what they found, and on others never.
OWN_VISITS = declare("own_visits", "user", slope=0.3, leeway=2.5, least=EITHER_WAY, raises=_HELPED)
OWN_REPEAT = declare("own_repeat", "user", slope=0.3, leeway=5, least=EITHER_WAY, raises=_HELPED)
OWN_RATING = declare("own_rating", "user", slope=4, leeway=0, raises=_HELPED, lowers=_DISAPPOINTED)
OWN_SKIPS = declare("own_skips", "user", slope=0, leeway=5.5, lowers="You have passed it over before")
LIKE_OWN_READING = declare("like_own_reading", "user", slope=0, leeway=5.5, raises=_LIKE_YOURS)
OWN_TASTE = declare("own_taste", "user", slope=1, leeway=3, raises=_LIKE_YOURS, lowers="It is unlike what you prefer")
OWN_COVISITS = declare("own_covisits", "user", slope=0, leeway=2.5, raises=_READ_TOGETHER)
OWN_NEIGHBOURS = declare("own_neighbours", "user", slope=0, leeway=6.5, raises=_READ_TOGETHER)
OWN_FIELDS = declare(
    "own_fields",
    "user",
    slope=0.3,
    leeway=2,
    raises="You tend to choose documents of its kind",
    lowers="You tend to pass over documents of its kind",
)
GROUP_VISITS = declare("group_visits", "user", slope=0.4, leeway=0.6, raises="People in your group read it")
GROUP_TASTE = declare("group_taste", "user", slope=2, leeway=3, raises="It is like what your group reads")
GROUP_FIELDS = declare("group_fields", "user", slope=0.4, leeway=1.5, raises="Your group chooses documents of its kind")
# `Features` fills these in from what the person has just done or has asked for. Past searches have neither.
RECENT_VISITS = declare("recent_visits", "user", slope=4, leeway=0, raises=_HELPED, lowers=_DISAPPOINTED)
SAVED_PROFILE = declare("saved_profile", "user", slope=2, leeway=0, raises="It fits your saved profile")
_LIKENESS = LIKE_OWN_READING, OWN_TASTE, OWN_COVISITS, OWN_NEIGHBOURS, OWN_FIELDS
_GUESSES = *_LIKENESS, GROUP_VISITS, GROUP_TASTE, GROUP_FIELDS

OTHER_QUERY = 0.3  # What a good rating counts for when it came from a quite different query.
TASTE_DIMENSIONS, COVISIT_DIMENSIONS = 128, 48
# A document counts by (1 + the documents read since) to the minus this. Taste lasts, and the matter in hand does not.
TASTE_RECENCY, COVISIT_RECENCY = 0.25, 1.0
DIRECT = 0.3  # What being a neighbour of the person's documents counts, beside sharing neighbours with them.
HANDOVER = 20  # With so many documents of their own, a person's groups count half as much.


@subroutine
def measure_history(entries: Vector, user: int, docs: Integers, repeats: Floats, signals: Floats) -> None:
    """The person's past with each hit, and with its words and fields."""
    if number(entries, user) == VACANT:
        return
    own, skipped = part(entries, user, User.DOCS), part(entries, user, User.SKIPPED)
    fields = table_of(part(entries, user, User.FIELDS))
    cosines = content_matches(table_of(part(entries, user, User.CONTENT)), entries, docs)
    for hit, doc in enumerate(docs):
        useful = value_in(own, number(entries, doc))
        signals[hit, OWN_VISITS] = volume(useful)
        signals[hit, OWN_REPEAT] = repeats[hit]
        signals[hit, OWN_SKIPS] = 0.0 if useful else -min(value_in(skipped, number(entries, doc)), 1.0)
        signals[hit, LIKE_OWN_READING] = cosines[hit]
        signals[hit, OWN_FIELDS] = dot(fields, part(entries, doc, Doc.FIELDS))


@subroutine
def measure_taste(
    entries: Vector, user: int, docs: Integers, read: Vector, fresh: Integers, leanings: Floats, signals: Floats
) -> None:
    """Each hit's likeness to the sum of the person's documents, with those read since training added.

    Those are the records in `read` that start at `fresh`, latest first.
    """
    if number(entries, user) == VACANT and not len(fresh):
        return
    taste, covisits = np.zeros(TASTE_DIMENSIONS, np.float32), np.zeros(COVISIT_DIMENSIONS, np.float32)
    trained = part(entries, user, User.NEIGHBOURS)
    near, aged = roomy_table(len(trained) + total_size(read, fresh, Doc.NEIGHBOURS)), 1 / (1 + len(fresh) / 2)
    add_dense(taste, part(entries, user, User.TASTE), aged**TASTE_RECENCY)
    add_dense(covisits, part(entries, user, User.COVISITS), aged**COVISIT_RECENCY)
    add_vector(near, trained, aged**COVISIT_RECENCY)
    for since, doc in enumerate(fresh):
        add_dense(taste, part(read, doc, Doc.TASTE), leanings[since] / (1 + since) ** TASTE_RECENCY)
        add_dense(covisits, part(read, doc, Doc.COVISITS), leanings[since] / (1 + since) ** COVISIT_RECENCY)
        add_vector(near, part(read, doc, Doc.NEIGHBOURS), leanings[since] / (1 + since) ** COVISIT_RECENCY)

    # The slack keeps a short history from speaking as loudly as a long one.
    taste_length, covisit_length, near_length = _length(taste) + 0.25, _length(covisits) + 0.15, length(near) + 0.025
    for hit, doc in enumerate(docs):
        signals[hit, OWN_TASTE] = dense_dot(taste, part(entries, doc, Doc.TASTE)) / taste_length
        neighbours = part(entries, doc, Doc.NEIGHBOURS)
        if len(neighbours):
            signals[hit, OWN_COVISITS] = dense_dot(covisits, part(entries, doc, Doc.COVISITS)) / covisit_length
            nearness = dot(near, neighbours) + DIRECT * get(near, number(entries, doc))
            signals[hit, OWN_NEIGHBOURS] = np.sqrt(max(nearness, 0.0) / near_length)


@subroutine
def measure_groups(
    entries: Vector, user: int, groups: Integers, docs: Integers, fresh_count: int, signals: Floats
) -> None:
    """The mean over the person's groups, which gives way to their own history as that grows."""
    known, history = 0, len(part(entries, user, User.DOCS)) + fresh_count
    for group in groups:
        known += number(entries, group) != VACANT
    for group in groups:
        if number(entries, group) == VACANT:
            continue
        share, taste = HANDOVER / (HANDOVER + history) / known, np.zeros(TASTE_DIMENSIONS, np.float32)
        add_dense(taste, part(entries, group, Group.TASTE), share)
        visits, fields = part(entries, group, Group.DOCS), table_of(part(entries, group, Group.FIELDS))
        for hit, doc in enumerate(docs):
            signals[hit, GROUP_VISITS] += share * volume(value_in(visits, number(entries, doc)))
            signals[hit, GROUP_TASTE] += dense_dot(taste, part(entries, doc, Doc.TASTE))
            signals[hit, GROUP_FIELDS] += share * dot(fields, part(entries, doc, Doc.FIELDS))


@subroutine
def measure_ratings(entries: Vector, user: int, docs: Integers, signals: Floats) -> None:
    """The person's own ratings. This comes last, since a rating overrules the other signals."""
    ratings = part(entries, user, User.RATINGS)
    for hit in range(len(docs) if len(ratings) else 0):
        leaning = value_in(ratings, number(entries, docs[hit]))
        if leaning:
            share = OTHER_QUERY + (1 - OTHER_QUERY) * signals[hit, OWN_REPEAT] if leaning > 0 else 1.0
            overrule(signals, hit, share * leaning)


@kernel
def overrule(signals: Floats, hit: int, rating: float) -> None:
    """Put a rating in the place of the person's other history with a hit, and drop the guesses that disagree."""
    signals[hit, OWN_RATING] = rating
    signals[hit, OWN_VISITS] = signals[hit, OWN_REPEAT] = signals[hit, OWN_SKIPS] = 0
    for guess in _GUESSES:
        if (signals[hit, guess] < 0) != (rating < 0):
            signals[hit, guess] = 0


@subroutine
def _length(dense: Dense) -> float:
    total = np.float32(0)
    for value in dense:
        total += value * value
    return float(np.sqrt(total))
