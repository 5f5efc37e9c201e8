"""Putting Elasticsearch hits into a new order."""

from collections.abc import Sequence

from reranker.core.documents import Hit

PINNED = 1e37  # Elasticsearch gives an editor's pinned hits scores near 1.7e38, and keeps all others far below.
_OURS = ("_score", "_rerank_score", "_rerank_explanation", "_engine_rank")


def count_pinned(scores: Sequence[float | None]) -> int:
    """Pinned hits come first, and stay there."""
    count = 0
    while count < len(scores) and (scores[count] or 0) > PINNED:
        count += 1
    return count


def rearranged(hits: Sequence[Hit], order: Sequence[int]) -> list[Hit]:
    """The hits in an order, with their scores dealt out again so that they still descend, and still fit hits beyond."""
    ordered = [hits[place] for place in order]
    scored, scores = ordered, [hit.get("_score") for hit in hits]
    if not all(scores):
        scored = [hit for hit in ordered if hit.get("_score") is not None]
        scores = [score for score in scores if score is not None]
    for hit, score in zip(scored, sorted(scores, reverse=True), strict=True):  # type: ignore[type-var]
        hit["_score"] = score
    return ordered


def additions(hit: Hit) -> Hit:
    """What we have set on a skimmed hit, to be laid over the whole one."""
    return {name: hit[name] for name in _OURS if name in hit}
