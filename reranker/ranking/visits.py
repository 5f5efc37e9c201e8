"""The signals that count visits: from like queries, from the topic, the task, everyone, and the person asking."""

import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import ASKER, Doc, Person, Total, find_key, number, part
from reranker.ranking.signals import Signal
from reranker.ranking.tasks import NO_TASK
from reranker.ranking.vectors import Floats, Integers, Table, Vector, get, value_in

Amounts = tuple[float, float, float]  # Useful, actual and expected visits.

SHARP = 2.0  # A visit from a like query says more than one from the wider groups.


@kernel
def measure_queries(entries: Vector, query: Table, docs: Integers, mean_relevance: float, signals: Floats) -> Floats:
    """Each past query counts by its cosine with this one, cubed. Returns each hit's useful visits."""
    finds, found_useful = part(entries, ASKER, Person.FINDS), np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        past_terms, past_visits = part(entries, doc, Doc.QUERY_TERMS), part(entries, doc, Doc.QUERY_VISITS)
        past_expected = part(entries, doc, Doc.QUERY_EXPECTED)
        same = own = useful = visits = expected = 0.0
        at = 0
        for past, entry in enumerate(part(entries, doc, Doc.QUERY_USEFUL)):
            cosine = 0.0
            for _ in range(entry.key):  # Not `dot` on a slice: making so many slices would double the time.
                cosine += past_terms[at].value * get(query, past_terms[at].key)
                at += 1
            if not cosine:
                continue
            likeness = cosine**3
            same += likeness**3 * entry.value
            useful += likeness * entry.value
            visits += likeness * past_visits[past].value
            expected += likeness * past_expected[past].value
            own += likeness * min(1.0, 3 * value_in(finds, find_key(number(entries, doc), past_visits[past].key)))
        found_useful[hit] = useful
        signals[hit, Signal.SAME_QUERY_VISITS] = _volume(SHARP * same)
        signals[hit, Signal.OWN_REPEAT] = min(1.0, own)
        _judge(
            signals,
            hit,
            Signal.SIMILAR_QUERY_VISITS.value,
            (SHARP * useful, SHARP * visits, SHARP * expected),
            mean_relevance,
        )
    return found_useful


@kernel
def measure_groups(
    entries: Vector, topics: Table, task: int, certainty: float, docs: Integers, mean_relevance: float, signals: Floats
) -> None:
    own = part(entries, ASKER, Person.DOCS)
    for hit, doc in enumerate(docs):
        totals = part(entries, doc, Doc.TOTALS)
        if not len(totals):
            continue
        useful, visits = part(entries, doc, Doc.TOPIC_USEFUL), part(entries, doc, Doc.TOPIC_VISITS)
        expected = part(entries, doc, Doc.TOPIC_EXPECTED)
        in_topics = in_task = 0.0, 0.0, 0.0
        for place, entry in enumerate(useful):
            amounts = float(entry.value), float(visits[place].value), float(expected[place].value)
            in_topics = _plus(in_topics, amounts, get(topics, entry.key))
            if entry.key == task:
                in_task = amounts
        _judge(signals, hit, Signal.TOPIC_VISITS.value, in_topics, mean_relevance)
        if task > NO_TASK:
            _judge(signals, hit, Signal.TASK_VISITS.value, in_task, mean_relevance)
            for signal in range(Signal.TASK_VISITS.value, Signal.TASK_RATE.value + 1):
                signals[hit, signal] *= certainty
        in_all = (
            float(totals[Total.USEFUL].value),
            float(totals[Total.VISITS].value),
            float(totals[Total.EXPECTED].value),
        )
        _judge(signals, hit, Signal.ALL_VISITS.value, in_all, mean_relevance)
        signals[hit, Signal.ALL_LATELY] = _volume(float(totals[Total.LATELY].value))
        signals[hit, Signal.OWN_VISITS] = _volume(value_in(own, number(entries, doc)))


@kernel
def exposures(entries: Vector, docs: Integers) -> Floats:
    """How many useful visits each hit has had the chance of."""
    expected = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        expected[hit] = value_in(part(entries, doc, Doc.TOTALS), Total.EXPECTED.value)
    return expected


@kernel
def _judge(signals: Floats, hit: int, first: int, amounts: Amounts, mean: float) -> None:
    """One group's visits as volume, as mean relevance, and against what their positions led us to expect."""
    useful, visits, expected = amounts
    signals[hit, first] = _volume(useful)
    signals[hit, first + 1] = (useful - mean * visits) / (visits + 0.5)
    signals[hit, first + 2] = signals[hit, first] - _volume(expected)


@kernel
def _plus(total: Amounts, more: Amounts, scale: float) -> Amounts:
    return total[0] + scale * more[0], total[1] + scale * more[1], total[2] + scale * more[2]


@kernel
def _volume(amount: float) -> float:
    return float(np.log(np.float32(1 + 2 * amount))) if amount > 0 else 0.0
