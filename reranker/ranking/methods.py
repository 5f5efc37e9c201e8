"""The ways to score hits, by name: ours, and those of three papers.

docs/ranking.md says where each paper leaves a choice open, and where we depart from it.
"""

from collections.abc import Callable

import numpy as np

from reranker.core.settings import Method
from reranker.ranking import knowledge, slope_one
from reranker.ranking.clickstream import next_documents
from reranker.ranking.content import document_cosines
from reranker.ranking.fusion import fuse
from reranker.ranking.ranker import Features
from reranker.ranking.records import TOPIC, joined
from reranker.ranking.signals.user import SAVED_PROFILE
from reranker.ranking.thesis import utwi_weights
from reranker.ranking.vectors import Floats, best_first

PROPOSALS = 10  # How many documents each engine puts forward for fusion.


def auto(features: Features) -> Floats:
    """The four weights, through the generation's fuzzy rules."""
    if features.context.profile(features.request.task):
        features.signals[:, SAVED_PROFILE] = profile_fit(features)
    return features.ranker.scorer.scores(features.signals)


def thesis(features: Features) -> Floats:
    """The document's weight in the UTWI, within the given task or else the heaviest."""
    return utwi_weights(features.entries, features.terms, features.docs, features.thesis_task)


def slope_one_predictions(features: Features) -> Floats:
    entries, docs, scores = features.entries, features.docs, features.engine_scores
    topic = slope_one.closest_topic(entries, docs, scores, features.ranker.topic_lengths)
    return slope_one.predict(joined(features.read([f"{TOPIC}{topic}"])).entries, entries, docs, scores)


def topic_recommender(features: Features) -> Floats:
    share = features.ranker.model.slope_one_share
    return slope_one.mixed(slope_one_predictions(features), features.engine_scores, share)


def content(features: Features) -> Floats:
    """The cosine with the document that the person is reading, or failing that, with the engine's first."""
    reading = features.sitting[-1:] or features.request.docs[:1]
    return document_cosines(joined(features.read(reading)).entries, features.entries, features.docs)


def clickstream(features: Features) -> Floats:
    shares = next_documents(features.sitting, features.read)
    return np.array([shares.get(doc, 0.0) for doc in features.request.docs])


def profile_fit(features: Features) -> Floats:
    """How well each hit fits the person's saved profile: 0 throughout if they have none."""
    request, ranker = features.request, features.ranker
    if not (profile := features.context.profile(request.task)):
        return np.zeros(len(request.docs))
    text_scores = features.match(profile.description)
    if not profile.wanted:
        return text_scores
    described = zip(text_scores.tolist(), knowledge.stored_metadata(request.docs, features.read), strict=True)
    return np.array([knowledge.fit(score, profile.wanted, each, ranker.model.scales) for score, each in described])


def fusion(features: Features) -> Floats:
    proposals = {}
    for name in "content", "clickstream", "knowledge":
        scores = METHODS[name](features)
        proposals[name] = [hit for hit in best_first(scores)[:PROPOSALS].tolist() if scores[hit] > 0]
    scores = np.zeros(len(features.docs))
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
