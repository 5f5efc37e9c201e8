"""Why a search kept the engine's order, and what an operator can do about it.

The keys are a reply's `reason`, the `desc` of its Server-Timing header, and the metrics' `outcome`.
"""

from typing import NamedTuple


class Cause(NamedTuple):
    meaning: str
    advice: str | None = None  # None where the engine's order is the right one, and there is nothing to do.
    passed_through: bool = False  # The proxy only forwarded the search, so nothing was logged or learned from it.


UNRANKED = {
    "no_hits": Cause("Nothing matched."),
    "beyond_window": Cause("The page starts past the reranked window."),
    "no_evidence": Cause(
        "Nothing has been learned about the indices searched.",
        "Report visits to /_rerank/events, and run `reranker train`.",
    ),
    "mode_shadow": Cause("The person is in shadow mode, so the search was only logged."),
    "mode_off": Cause("Reranking is switched off.", "Run `reranker mode on`, or `reranker mode shadow` to only log."),
    "cache_unavailable": Cause(
        "The cache was down, or too slow.", "Check Redis. If it is only far away, raise `cache_timeout`."
    ),
    "ranking_fault": Cause("Ranking failed.", "The service's log has the error. Please report it."),
    "no_page": Cause("The search asked for no hits, as a count or a facet query does.", passed_through=True),
    "sorted": Cause("The search is sorted by something other than relevance.", passed_through=True),
    "cursor": Cause("The search is a scroll or a slice, as an export is.", passed_through=True),
    "no_query_text": Cause(
        "The search has neither words nor a vector in its scoring clauses.",
        "If people typed something, send it in the X-Reranker-Query header.",
        passed_through=True,
    ),
    "unsupported": Cause(
        "The search is asynchronous, or its reply would lack the hits' ids or scores, or would not be JSON.",
        "Use `_search`, and keep `_index`, `_id` and `_score` in the reply.",
        passed_through=True,
    ),
    "unreadable": Cause(
        "The search is not plain JSON, is too large, or uses a template that the caller may not render.",
        "Send JSON without comments, within 1 MiB and 50 searches, and let callers render templates.",
        passed_through=True,
    ),
    "cluster_error": Cause(
        "The cluster refused the search, or did not answer.",
        "The caller was given the error. Check the cluster's health and the caller's rights.",
        passed_through=True,
    ),
    "proxy_fault": Cause(
        "The proxy failed.", "The service's log has the error. Please report it.", passed_through=True
    ),
}
