"""The signals that count visits: from like queries, from the topic, the task, everyone, and the person asking."""

import numpy as np

from reranker.compiled import kernel
from reranker.ranking.records import ASKER, Doc, Person, Total, number, part
from reranker.ranking.signals import Signal
from reranker.ranking.tasks import NO_TASK
from reranker.ranking.vectors import Floats, Integers, Table, Vector, dot, get, table_of, value_in

SHARP = 2.0  # A visit from a like query says more than one from the wider groups.


@kernel
def measure_queries(entries: Vector, query: Table, docs: Integers, mean_relevance: float, signals: Floats) -> Floats:
    """Each past query counts by its cosine with this one, cubed. Returns each hit's useful visits."""
    asker, found_useful = number(entries, ASKER), np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        past_terms, past_visits = part(entries, doc, Doc.QUERY_TERMS), part(entries, doc, Doc.QUERY_VISITS)
        past_expected = part(entries, doc, Doc.QUERY_EXPECTED)
        same = own = useful = visits = expected = 0.0
        at = 0
        for past, entry in enumerate(part(entries, doc, Doc.QUERY_USEFUL)):
            likeness = dot(query, past_terms[at : at + entry.key]) ** 3
            at += entry.key
            same += likeness**3 * entry.value
            useful += likeness * entry.value
            visits += likeness * past_visits[past].value
            expected += likeness * past_expected[past].value
            if past_visits[past].key == asker and asker >= 0:
                own += likeness * min(1.0, 3 * entry.value)
        found_useful[hit] = useful
        signals[hit, Signal.SAME_QUERY_VISITS] = _volume(SHARP * same)
        signals[hit, Signal.OWN_REPEAT] = min(1.0, own)
        _judge(
            signals,
            hit,
            Signal.SIMILAR_QUERY_VISITS.value,
            SHARP * useful,
            SHARP * visits,
            SHARP * expected,
            mean_relevance,
        )
    return found_useful


@kernel
def measure_groups(
    entries: Vector, topics: Table, task: int, certainty: float, docs: Integers, mean_relevance: float, signals: Floats
) -> None:
    own = table_of(part(entries, ASKER, Person.DOCS))
    for hit, doc in enumerate(docs):
        totals = part(entries, doc, Doc.TOTALS)
        if not len(totals):
            continue
        useful, visits = part(entries, doc, Doc.TOPIC_USEFUL), part(entries, doc, Doc.TOPIC_VISITS)
        expected = part(entries, doc, Doc.TOPIC_EXPECTED)
        in_topics = dot(topics, useful), dot(topics, visits), dot(topics, expected)
        _judge(signals, hit, Signal.TOPIC_VISITS.value, *in_topics, mean_relevance)
        if task > NO_TASK:
            in_task = value_in(useful, task), value_in(visits, task), value_in(expected, task)
            _judge(signals, hit, Signal.TASK_VISITS.value, *in_task, mean_relevance)
            for signal in range(Signal.TASK_VISITS.value, Signal.TASK_RATE.value + 1):
                signals[hit, signal] *= certainty
        in_all = (
            float(totals[Total.USEFUL].value),
            float(totals[Total.VISITS].value),
            float(totals[Total.EXPECTED].value),
        )
        _judge(signals, hit, Signal.ALL_VISITS.value, *in_all, mean_relevance)
        signals[hit, Signal.OWN_VISITS] = _volume(get(own, number(entries, doc)))


@kernel
def exposures(entries: Vector, docs: Integers) -> Floats:
    """How many useful visits each hit has had the chance of."""
    expected = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        expected[hit] = value_in(part(entries, doc, Doc.TOTALS), Total.EXPECTED.value)
    return expected


@kernel
def _judge(signals: Floats, hit: int, first: int, useful: float, visits: float, expected: float, mean: float) -> None:
    """One group's visits as volume, as mean relevance, and against what their positions led us to expect."""
    signals[hit, first] = _volume(useful)
    signals[hit, first + 1] = (useful - mean * visits) / (visits + 0.5)
    signals[hit, first + 2] = signals[hit, first] - _volume(expected)


@kernel
def _volume(amount: float) -> float:
    return float(np.log(np.float32(1 + 2 * amount))) if amount > 0 else 0.0
