"""Put Elasticsearch hits into a new order."""

from collections.abc import Sequence

from reranker.core.documents import Hit

PINNED = 1e37  # Elasticsearch gives an editor's pinned hits scores near 1.7e38, and keeps all others far below.
_OURS = ("_score", "_rerank_score", "_rerank_explanation", "_engine_rank")


def count_pinned(scores: Sequence[float | None]) -> int:
    """How many hits an editor has pinned. They come first, and stay there."""
    count = 0
    while count < len(scores) and (scores[count] or 0) > PINNED:
        count += 1
    return count


def rearranged(hits: Sequence[Hit], order: Sequence[int]) -> list[Hit]:
    """The hits in a new order. The original scores are reassigned in descending order, so they still fit later hits."""
    ordered = [hits[place] for place in order]
    scored, scores = ordered, [hit.get("_score") for hit in hits]
    if not all(scores):
        scored = [hit for hit in ordered if hit.get("_score") is not None]
        scores = [score for score in scores if score is not None]
    for hit, score in zip(scored, sorted(scores, reverse=True), strict=True):  # type: ignore[type-var]
        hit["_score"] = score
    return ordered


def additions(hit: Hit) -> Hit:
    """The members that we have set on a hit, to copy onto the same hit once it has been fetched in full."""
    return {name: hit[name] for name in _OURS if name in hit}
