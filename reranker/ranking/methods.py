"""The ways to score hits, by name: ours, and the three papers' as they were published."""

from collections.abc import Callable

import numpy as np

from reranker.core.settings import Method
from reranker.ranking import knowledge, slope_one
from reranker.ranking.blend import blended
from reranker.ranking.clickstream import next_documents
from reranker.ranking.content import document_cosines
from reranker.ranking.fusion import fuse
from reranker.ranking.ranker import Features
from reranker.ranking.records import TOPIC, joined
from reranker.ranking.signals import Signal
from reranker.ranking.thesis import utwi_weights
from reranker.ranking.vectors import Floats, best_first

PROPOSALS = 10  # How many documents each engine puts forward for fusion.


def auto(evidence: Features) -> Floats:
    return blended(evidence.ranker.blend, all_signals(evidence))


def all_signals(evidence: Features) -> Floats:
    """The generation's signals, with what the asker has done and asked for since."""
    ask, signals = evidence.ask, evidence.signals
    for hit, leaning in evidence.asker.leanings(ask.query, ask.docs, evidence.ranker.terms).items():
        signals[hit, Signal.RECENT_VISITS] = leaning
    if evidence.asker.profile(ask.task):
        signals[:, Signal.SAVED_PROFILE] = profile_fit(evidence)
    return signals


def thesis(evidence: Features) -> Floats:
    """The document's weight in the UTWI, within the given task or else the heaviest."""
    return utwi_weights(evidence.entries, evidence.terms, evidence.docs, evidence.thesis_task)


def slope_one_predictions(evidence: Features) -> Floats:
    entries, docs, scores = evidence.entries, evidence.docs, evidence.engine_scores
    topic = slope_one.closest_topic(entries, docs, scores, evidence.ranker.topic_lengths)
    return slope_one.predict(joined(evidence.read([f"{TOPIC}{topic}"])), entries, docs, scores)


def topic_recommender(evidence: Features) -> Floats:
    share = evidence.ranker.model.slope_one_share
    return slope_one.mixed(slope_one_predictions(evidence), evidence.engine_scores, share)


def content(evidence: Features) -> Floats:
    """The cosine with the document that the person is reading, or failing that, with the engine's first."""
    reading = evidence.sitting[-1:] or evidence.ask.docs[:1]
    return document_cosines(joined(evidence.read(reading)), evidence.entries, evidence.docs)


def clickstream(evidence: Features) -> Floats:
    shares = next_documents(evidence.sitting, evidence.read)
    return np.array([shares.get(doc, 0.0) for doc in evidence.ask.docs])


def profile_fit(evidence: Features) -> Floats:
    """How well each hit fits the person's saved profile: 0 throughout if they have none."""
    ask, ranker = evidence.ask, evidence.ranker
    if not (profile := evidence.asker.profile(ask.task)):
        return np.zeros(len(ask.docs))
    text_scores = evidence.match(profile.description)
    if not profile.wanted:
        return text_scores
    described = zip(text_scores.tolist(), knowledge.stored_metadata(ask.docs, evidence.read), strict=True)
    return np.array([knowledge.fit(score, profile.wanted, each, ranker.model.scales) for score, each in described])


def fusion(evidence: Features) -> Floats:
    proposals = {}
    for name in "content", "clickstream", "knowledge":
        scores = METHODS[name](evidence)
        proposals[name] = [hit for hit in best_first(scores)[:PROPOSALS].tolist() if scores[hit] > 0]
    scores = np.zeros(len(evidence.docs))
    for place, hit in enumerate(fuse(proposals), start=1):
        scores[hit] = 1 / place
    return scores


METHODS: dict[Method, Callable[[Features], Floats]] = {
    "auto": auto,
    "thesis": thesis,
    "slope-one": topic_recommender,
    "content": content,
    "clickstream": clickstream,
    "knowledge": profile_fit,
    "fusion": fusion,
}
