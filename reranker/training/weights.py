"""How much each visit counts. A person has one vote for a document, mere claims count little, and evidence fades."""

import numpy as np

from reranker.training.log import Visits
from reranker.training.sparse import Array, Matrix, first_places, group_numbers, row_of_entries

DAY = 86_400
LATELY_DAYS = 45  # The half-life of what is in demand, and of who is active.
LEAST_PEOPLE = 3  # To show others a word or a task name, or to add a document that the text did not match.
NEEDS_PER_PERSON = 3
LEAST_TRUST = 0.1
TRUSTED = 0.5
LATEST_PEOPLE = 50
MOST_SHARE, LEAST_CAP = 0.05, 3.0  # The cap on one person or query: a share of all, and its floor.
ENOUGH_IDENTIFIED, UNIDENTIFIED_SHARE = 40, 0.25  # See `balanced`.
PLENTY_IDENTIFIED = 400  # Visits. From here on, the site's figures take all anonymous ones to be one person's.


def trust(visits: Visits, searched: Array) -> Array:
    """How far each visit is believed: fully if it is vouched for, and otherwise by how usual that is on this site.

    Where the tracker reports every search itself, nothing is vouched for and claims are all there is to learn from.
    That is judged by the last search of each of the latest people to search, so that no one of them can sway it.
    `searched` marks the visits that came from a search.
    """
    first = first_places(visits.source[searched][::-1])
    vouched = visits.vouched[searched][::-1][np.sort(first)[:LATEST_PEOPLE]]
    usual = 1 - vouched.sum() / max(1, len(vouched))
    return np.where(visits.vouched, 1.0, max(LEAST_TRUST, usual**2))


def repeat_discount(visits: Visits) -> tuple[Array, Array, Array]:
    """A person's visits to a document share one vote, whatever the queries.

    Returns each visit's share as others count it and as its own person does, and the latest rating of them, or NaN.
    """
    reading, rated = group_numbers(visits.person, visits.doc), np.flatnonzero(~np.isnan(visits.rating))
    latest = np.full(len(reading), -1)
    np.maximum.at(latest, reading[rated], rated)
    rating = np.append(visits.rating, np.nan)[latest[reading]]
    return _shared(reading, visits.trust), _shared(reading, np.ones(len(reading))), rating


def query_discount(visits: Visits, terms: Matrix) -> tuple[Array]:
    """As `repeat_discount`, for evidence that is kept by query. `terms` has a row for each query.

    A document can meet unrelated needs, so there a person has up to three votes for it. Queries that have a term in
    common are rewordings, and share one.
    """
    reading = group_numbers(visits.person, visits.doc)
    asking = group_numbers(reading, visits.query)
    first = first_places(asking)
    held = terms[visits.query[first]]
    wording = row_of_entries(held)
    term = group_numbers(reading[first][wording], held.indices)
    wordings = np.ones(len(first))
    np.maximum.at(wordings, wording, np.bincount(term)[term])
    needs = np.bincount(reading[first], 1 / wordings)[reading]
    return (_shared(asking, visits.trust) / wordings[asking] * np.minimum(1, NEEDS_PER_PERSON / needs),)


def _shared(group: Array, trust: Array) -> Array:
    """Each visit's part of its group's one vote, which is worth the most trusted of them."""
    vote = np.zeros(len(group))
    np.maximum.at(vote, group, trust)
    parts: Array = vote[group] * trust / np.bincount(group, trust)[group]
    return parts


def anonymous_discount(visits: Visits, discount: Array) -> Array:
    """Visits with neither a user nor a client may all be one person's, so n of them to a document count as √n."""
    votes = np.bincount(visits.doc, discount * ~visits.identified)
    return np.where(visits.identified, discount, discount / (np.maximum(votes, 1) ** 0.5)[visits.doc])


def reach(visits: Visits, searched: Array) -> Array:
    """How far each visit counts beyond its own query, up to 1. `searched` marks those that came from a search.

    One source may repeat a search under no name, so a query's anonymous visits weigh no more than the third heaviest's.
    """
    anonymous, reaches = searched & ~visits.identified, np.ones(len(visits))
    if np.count_nonzero(np.bincount(visits.query[searched])) >= 3:  # With fewer, the cap would leave no evidence.
        reaches[anonymous] = capped(visits.query[anonymous], reaches[anonymous], least=1)
    return reaches


def say(visits: Visits, discount: Array, reaches: Array) -> Array:
    """How far each visit counts towards figures for the whole site, such as position bias, up to 1."""
    source = visits.source if discount[visits.identified].sum() >= PLENTY_IDENTIFIED else visits.person
    says: Array = balanced(discount * reaches, visits.identified, source) / discount
    return says


def balanced(weights: Array, identified: Array, *sources: Array) -> Array:
    """Weights under which no one of any of these sources decides anything.

    What has neither a user nor a client may all be one crawler's, so it cannot outweigh enough of the rest.
    """
    for source in sources:
        weights = capped(source, weights, LEAST_CAP, MOST_SHARE)
    known, unknown = weights[identified].sum(), weights[~identified].sum()
    if known >= ENOUGH_IDENTIFIED and unknown > UNIDENTIFIED_SHARE * known:
        weights[~identified] *= UNIDENTIFIED_SHARE * known / unknown
    return weights


def capped(source: Array, weights: Array, least: float, most_share: float = 1.0) -> Array:
    """Scale down each source that outweighs the third heaviest, or `most_share` of all, but never below `least`."""
    totals = np.bincount(source, weights)
    third_largest = np.sort(np.append(totals, [0, 0, 0]))[-3]
    cap = max(least, min(third_largest, most_share * totals.sum()))
    scaled: Array = weights * np.minimum(1, cap / totals[source])
    return scaled


def fading(times: Array, half_life_days: float) -> Array:
    """What is left of each visit's weight. Age runs from the newest visit, so that an old log still trains."""
    faded: Array = 0.5 ** ((times.max(initial=0) - times) / (half_life_days * DAY))
    return faded
