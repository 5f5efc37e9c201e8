"""Checks how many of this host's searches were reranked, and says why the others were not."""

from collections import Counter

from reranker.core.outcomes import UNRANKED, Cause
from reranker.core.settings import Settings
from reranker.doctor.findings import Finding, Findings
from reranker.web.metrics import latest_traffic

NOTABLE_SHARE = 0.05


def examine(settings: Settings) -> Findings:
    if not ((traffic := latest_traffic(settings.data_dir)) and (searches := sum(traffic.outcomes.values()))):
        return
    unranked = Counter(traffic.outcomes)
    reranked = unranked.pop("reranked", 0)
    causes = {reason: UNRANKED.get(reason, Cause(reason)) for reason in unranked}
    passed = sum(count for reason, count in unranked.items() if causes[reason].passed_through)
    yield Finding(
        "searches",
        "ok",
        f"Of {searches:,} searches since {traffic.since:%Y-%m-%d %H:%M} UTC, {reranked / searches:.0%} were reranked "
        f"and {passed / searches:.0%} passed through unranked and unlogged.",
    )
    for reason, count in unranked.most_common():
        cause, share = causes[reason], count / searches
        detail = f"{share:.1%} ({count:,}) `{reason}`: {cause.meaning}"
        yield Finding("searches", "warning" if cause.advice and share >= NOTABLE_SHARE else "ok", detail, cause.advice)
