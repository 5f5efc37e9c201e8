"""The report that `reranker report` prints and the operator's page shows."""

from datetime import UTC, date, datetime, timedelta
from math import inf

import msgspec
import numpy as np

from reranker.service.reports.experiment import Experiment, experiment_of, split_arms
from reranker.service.reports.interleaving import InterleavingResult, interleaving_of
from reranker.service.reports.measures import Figures, figures_of
from reranker.service.reports.outcomes import Outcomes, hashed, in_arm
from reranker.service.reports.queries import ChangedQuery, FailedQuery, changed_queries, failed_queries
from reranker.service.reports.summaries import drop_outdated, summaries_of
from reranker.service.stores import Stores

DAYS = 28  # Whole weeks, since weekdays differ.


class Day(msgspec.Struct, frozen=True):
    date: date  # In UTC.
    arms: dict[str, Figures]


class OnlineReport(msgspec.Struct, frozen=True, kw_only=True):
    since: date
    coverage: float  # The share of the period's events that have been read.
    arms: dict[str, Figures]  # Of every search that we served, whether or not chance chose its arm.
    days: list[Day]
    experiment: Experiment | None
    interleaving: InterleavingResult | None
    gained: list[ChangedQuery]
    lost: list[ChangedQuery]
    failed: list[FailedQuery]


def online_report(stores: Stores, days: int = DAYS, most_events: float = inf) -> OnlineReport:
    """Of the last so many days, today included. If more than `most_events` are unread, none of them is read."""
    today = datetime.now(UTC).date()
    dates = [today - timedelta(days=back) for back in reversed(range(days))]
    daily, coverage = _daily_outcomes(stores, dates, most_events)
    outcomes = np.concatenate(daily)
    reranked, control = split_arms(outcomes)
    gained, lost = changed_queries(reranked, control, stores.journal)
    return OnlineReport(
        since=dates[0],
        coverage=coverage,
        arms=_by_arm(outcomes),
        days=[Day(day, _by_arm(own)) for day, own in zip(dates, daily, strict=True) if own["arm"].any()],
        experiment=experiment_of(reranked, control),
        interleaving=interleaving_of(outcomes),
        gained=gained,
        lost=lost,
        failed=failed_queries(outcomes, stores.journal),
    )


def _daily_outcomes(stores: Stores, dates: list[date], most_events: float) -> tuple[list[Outcomes], float]:
    """Each day's outcomes, and the share of the days' events that they cover."""
    summaries = summaries_of(stores, dates)
    current = sum(summary.backlog for summary in summaries) <= most_events
    # People may have opted out since a day was summarised.
    consents = stores.shared.policy().consents.latest.values()
    opted_out = np.array([hashed(consent.user) for consent in consents if consent.opted_out], np.uint64)
    daily, unread = [], 0
    for summary in reversed(summaries):  # The newest first, for a page that is watching them arrive.
        outcomes, left_out = (summary.current(), 0) if current else summary.last_saved()
        daily.append(outcomes[~np.isin(outcomes["person"], opted_out)])
        unread += left_out
    drop_outdated(stores)  # Last, since someone may have been erased while the days were read.
    return daily[::-1], max(0.0, 1 - unread / (sum(summary.events for summary in summaries) or 1))


def _by_arm(outcomes: Outcomes) -> dict[str, Figures]:
    arms = {arm: figures_of(outcomes[in_arm(outcomes, arm)]) for arm in ("reranked", "control", "interleaved")}
    return {arm: figures for arm, figures in arms.items() if figures["searches"] or arm != "interleaved"}
