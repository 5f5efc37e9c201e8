"""What speaks for and against each hit. Training fits the blend on these same kernels."""

from enum import IntEnum, auto

import numpy as np

from reranker.compiled import kernel
from reranker.fuzzy.engine import infer, workspace
from reranker.ranking.records import Doc, Person, Term, Total, number, part
from reranker.ranking.vectors import (
    VACANT,
    Floats,
    Integers,
    Table,
    Vector,
    add,
    add_vector,
    dot,
    get,
    heaviest,
    new_table,
    norm,
    table_of,
    value_in,
)


class Signal(IntEnum):
    ENGINE_SCORE = 0
    ENGINE_RANK = auto()
    TITLE_MATCH = auto()
    CONTENT_MATCH = auto()
    UTWI = auto()
    FUZZY = auto()
    SAME_QUERY_VISITS = auto()
    SIMILAR_QUERY_VISITS = auto()
    LOOSE_QUERY_VISITS = auto()
    QUERY_SHARE = auto()
    QUERY_RELEVANCE = auto()
    QUERY_RATE = auto()
    TASK_VISITS = auto()
    TASK_RELEVANCE = auto()
    TASK_RATE = auto()
    ALL_VISITS = auto()
    ALL_RELEVANCE = auto()
    ALL_RATE = auto()
    LATELY = auto()
    OWN_VISITS = auto()
    PEER_VISITS = auto()
    LIKE_USEFUL_HITS = auto()
    LIKE_TOP_HITS = auto()
    LIKE_QUERY_READING = auto()
    LIKE_OWN_READING = auto()
    # These two are given by the caller. They hold what the person asked for or has just done, so they are not fitted.
    RECENT_VISITS = auto()
    SAVED_PROFILE = auto()


SIGNAL_COUNT = len(Signal)
NO_TASK = 0  # The number of the one task of all visits that name none.
NOT_GIVEN = -1
ASKER = 0  # Where the person's record starts.


@kernel
def measure(
    entries: Vector,
    terms: Integers,
    docs: Integers,
    scores: Floats,
    task: int,
    unknown_idf: float,
    mean_relevance: float,
    controller: Floats,
) -> tuple[Floats, int]:
    """A row of signals for each hit, and the task that they were measured in.

    `entries` opens with the person's record; `terms` and `docs` say where the others start.
    """
    signals = np.zeros((len(docs), SIGNAL_COUNT))
    query = _query_vector(entries, terms, unknown_idf)
    topics = _topics(entries, terms, query, task)
    if task == NOT_GIVEN:
        task = heaviest_task(entries, terms)

    _engine(scores, signals)
    signals[:, Signal.TITLE_MATCH.value], signals[:, Signal.CONTENT_MATCH.value] = text_match(
        entries, terms, entries, docs
    )
    _thesis(entries, terms, docs, task, controller, signals)
    _similar_queries(entries, query, docs, mean_relevance, signals)
    _groups(entries, topics, docs, mean_relevance, signals)
    _reading(entries, terms, query, docs, signals)
    return signals, task


@kernel
def relative_scores(scores: Floats) -> Floats:
    """The engine's scores as shares of the first, never rising. Where they say nothing, the rank stands in."""
    if not (np.all(np.isfinite(scores)) and scores.min() >= 0 and scores[0] > 0):
        return 1 / (1 + np.arange(len(scores)) / 10)
    relative: Floats = scores / scores[0]
    for rank in range(1, len(scores)):
        relative[rank] = min(relative[rank], relative[rank - 1])
    return relative


@kernel
def heaviest_task(entries: Vector, terms: Integers) -> int:
    """A task's weight is the sum, over the query's terms, of their mean unified weights in it."""
    weights = new_table(_size(entries, terms, Term.TASKS))
    for term in terms:
        add_vector(weights, part(entries, term, Term.TASKS), 1.0)
    return heaviest(weights)


@kernel
def fuzzy_inputs(entries: Vector, terms: Integers, task: int) -> Floats:
    """For each term, its weight in the task's and the person's profile, with room for the document's."""
    inputs = np.full((len(terms), 3), np.nan)
    own = part(entries, ASKER, Person.PROFILE)
    for place, term in enumerate(terms):
        cell = _cell(entries, term, task)
        if cell != VACANT and task != NO_TASK:
            inputs[place, 0] = value_in(part(entries, term, Term.CELLS), cell)
        weight = value_in(own, number(entries, term))
        if weight > 0:
            inputs[place, 1] = weight
    return inputs


@kernel
def profile_weights(entries: Vector, terms: Integers, doc: int) -> Floats:
    return np.array([value_in(part(entries, doc, Doc.PROFILE), number(entries, term)) for term in terms])


@kernel
def exposures(entries: Vector, docs: Integers) -> Floats:
    """How many useful visits each hit has had the chance of."""
    return np.array([value_in(part(entries, doc, Doc.TOTALS), Total.EXPECTED.value) for doc in docs])


@kernel
def _query_vector(entries: Vector, terms: Integers, unknown_idf: float) -> Table:
    """Weighted by idf among queries, with unit length. A term that nobody has asked for counts towards the length."""
    query = new_table(4 * len(terms))
    length = 0.0
    for term in terms:
        idf = part(entries, term, Term.IDF)
        length += (idf[1].value if len(idf) else unknown_idf) ** 2
    for term in terms:
        idf = part(entries, term, Term.IDF)
        if len(idf):
            add(query, number(entries, term), idf[1].value / np.sqrt(length))
    return query


@kernel
def _topics(entries: Vector, terms: Integers, query: Table, task: int) -> Table:
    """The task if one is given, or else each topic by how well its queries match."""
    topics = new_table(_size(entries, terms, Term.TOPICS))
    if task > NO_TASK:
        add(topics, task, 1.0)
        return topics
    for term in terms:
        add_vector(topics, part(entries, term, Term.TOPICS), get(query, number(entries, term)))
    best = get(topics, heaviest(topics))
    for entry in topics:
        if entry.value > 0:
            entry.value = best * (entry.value / best) ** 4
    return topics


@kernel
def _engine(scores: Floats, signals: Floats) -> None:
    signals[:, Signal.ENGINE_SCORE.value] = scores
    for rank in range(len(scores)):
        signals[rank, Signal.ENGINE_RANK] = -np.log(np.float32(1 + rank))


@kernel
def text_match(asking: Vector, terms: Integers, entries: Vector, docs: Integers) -> tuple[Floats, Floats]:
    """The idf-weighted share of some terms that each hit has in its title, and their cosine with its content."""
    asked, total = new_table(4 * len(terms)), 1e-9
    for term in terms:
        idf = part(asking, term, Term.IDF)
        if len(idf):
            add(asked, number(asking, term), idf[0].value)
            total += idf[0].value
    length = norm(asked) + 1e-9
    in_title, in_content = np.empty(len(docs)), np.empty(len(docs))
    for hit, doc in enumerate(docs):
        in_title[hit] = dot(asked, part(entries, doc, Doc.TITLE)) / total
        in_content[hit] = dot(asked, part(entries, doc, Doc.CONTENT)) / length
    return in_title, in_content


@kernel
def _thesis(entries: Vector, terms: Integers, docs: Integers, task: int, controller: Floats, signals: Floats) -> None:
    """The document's weight in the UTWI, and controller B run afresh for the person and task now asking."""
    cells, places = new_table(4 * len(terms)), new_table(4 * len(terms))
    for place, term in enumerate(terms):
        cell = _cell(entries, term, task)
        if cell != VACANT:
            add(cells, cell, 1 / len(terms))
        if number(entries, term) != VACANT:
            add(places, number(entries, term), place + 1)
    inputs, work = fuzzy_inputs(entries, terms, task), workspace(controller)
    for hit, doc in enumerate(docs):
        signals[hit, Signal.UTWI] = dot(cells, part(entries, doc, Doc.UTWI))
        for entry in part(entries, doc, Doc.PROFILE):
            place = int(get(places, entry.key)) - 1
            if place >= 0:
                inputs[place, 2] = entry.value
                signals[hit, Signal.FUZZY] += infer(controller, inputs[place], work) / len(terms)


@kernel
def _similar_queries(entries: Vector, query: Table, docs: Integers, mean_relevance: float, signals: Floats) -> None:
    shares = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        past_terms = part(entries, doc, Doc.QUERY_TERMS)
        past_useful = part(entries, doc, Doc.QUERY_USEFUL)
        past_visits = part(entries, doc, Doc.QUERY_VISITS)
        past_expected = part(entries, doc, Doc.QUERY_EXPECTED)
        same = loose = useful = visits = expected = 0.0
        at = 0
        for past, entry in enumerate(past_useful):
            cosine = dot(query, past_terms[at : at + entry.key])
            at += entry.key
            cubed = cosine * cosine * cosine
            loose += cosine * entry.value
            same += cubed * cubed * cubed * entry.value
            useful += cubed * entry.value
            visits += cubed * past_visits[past].value
            expected += cubed * past_expected[past].value
        shares[hit] = useful
        signals[hit, Signal.SAME_QUERY_VISITS] = _volume(same)
        signals[hit, Signal.LOOSE_QUERY_VISITS] = _volume(loose)
        _judge(
            signals[hit],
            Signal.SIMILAR_QUERY_VISITS,
            Signal.QUERY_RELEVANCE,
            Signal.QUERY_RATE,
            useful,
            visits,
            expected,
            mean_relevance,
        )
    signals[:, Signal.QUERY_SHARE.value] = np.sqrt(shares / (shares.max() + 0.1))


@kernel
def _groups(entries: Vector, topics: Table, docs: Integers, mean_relevance: float, signals: Floats) -> None:
    """Visits from the task, from everyone, from this person and from people like them."""
    own, peers = table_of(part(entries, ASKER, Person.DOCS)), table_of(part(entries, ASKER, Person.PEERS))
    for hit, doc in enumerate(docs):
        totals = part(entries, doc, Doc.TOTALS)
        if not len(totals):
            continue
        row = signals[hit]
        _judge(
            row,
            Signal.TASK_VISITS,
            Signal.TASK_RELEVANCE,
            Signal.TASK_RATE,
            dot(topics, part(entries, doc, Doc.TOPIC_USEFUL)),
            dot(topics, part(entries, doc, Doc.TOPIC_VISITS)),
            dot(topics, part(entries, doc, Doc.TOPIC_EXPECTED)),
            mean_relevance,
        )
        _judge(
            row,
            Signal.ALL_VISITS,
            Signal.ALL_RELEVANCE,
            Signal.ALL_RATE,
            totals[Total.USEFUL].value,
            totals[Total.VISITS].value,
            totals[Total.EXPECTED].value,
            mean_relevance,
        )
        row[Signal.LATELY] = _volume(totals[Total.LATELY].value)
        row[Signal.OWN_VISITS] = _volume(get(own, number(entries, doc)))
        row[Signal.PEER_VISITS] = _volume(dot(peers, part(entries, doc, Doc.READERS)))


@kernel
def _reading(entries: Vector, terms: Integers, query: Table, docs: Integers, signals: Floats) -> None:
    """How like each hit's content is to what has proved useful."""
    of_query = new_table(_size(entries, terms, Term.CONTENT))
    for term in terms:
        add_vector(of_query, part(entries, term, Term.CONTENT), get(query, number(entries, term)))
    of_person = table_of(part(entries, ASKER, Person.CONTENT))
    for hit, doc in enumerate(docs):
        content = part(entries, doc, Doc.CONTENT)
        signals[hit, Signal.LIKE_QUERY_READING] = dot(of_query, content)
        signals[hit, Signal.LIKE_OWN_READING] = dot(of_person, content)
    signals[:, Signal.LIKE_USEFUL_HITS.value] = likeness(entries, docs, signals[:, Signal.QUERY_SHARE.value] ** 2)
    signals[:, Signal.LIKE_TOP_HITS.value] = likeness(entries, docs, 1 / (1.0 + np.arange(len(docs))))


@kernel
def likeness(entries: Vector, docs: Integers, weights: Floats) -> Floats:
    """Each hit's weighted mean cosine with the ten heaviest hits, leaving itself out."""
    leaders = np.argsort(-weights, kind="mergesort")[:10]
    centre, total = new_table(_size(entries, docs[leaders], Doc.CONTENT)), 0.5
    cosines = np.zeros(len(docs))
    for hit in leaders:
        content = part(entries, docs[hit], Doc.CONTENT)
        if len(content):
            add_vector(centre, content, weights[hit])
            cosines[hit] -= weights[hit]
            total += weights[hit]
    for hit, doc in enumerate(docs):
        cosines[hit] = max(0.0, cosines[hit] + dot(centre, part(entries, doc, Doc.CONTENT))) / total
    return cosines


@kernel
def content_cosines(reading: Vector, entries: Vector, docs: Integers) -> Floats:
    """Will et al.'s content engine: each hit's cosine with the document whose record is `reading`."""
    content = table_of(part(reading, 0, Doc.CONTENT))
    return np.array([dot(content, part(entries, doc, Doc.CONTENT)) for doc in docs])


@kernel
def _judge(
    row: Floats,
    volume: Signal,
    relevance: Signal,
    rate: Signal,
    useful: float,
    visits: float,
    expected: float,
    mean: float,
) -> None:
    """One group's visits as volume, as mean relevance, and against what their positions led us to expect."""
    row[volume.value] = _volume(useful)
    row[relevance.value] = (useful - mean * visits) / (visits + 1)
    row[rate.value] = _volume(useful) - _volume(expected)


@kernel
def _volume(amount: float) -> float:
    return float(np.log(np.float32(1 + 2 * amount))) if amount > 0 else 0.0


@kernel
def _cell(entries: Vector, term: int, task: int) -> int:
    cell = VACANT
    for place, entry in enumerate(part(entries, term, Term.TASKS)):
        if entry.key == task:
            cell = part(entries, term, Term.CELLS)[place].key
    return cell


@kernel
def _size(entries: Vector, starts: Integers, which: IntEnum) -> int:
    size = 0
    for start in starts:
        size += len(part(entries, start, which))
    return size
