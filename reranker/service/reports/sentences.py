"""A report in plain words, the same in the terminal and on the operator's page."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from reranker.service.reports.experiment import Difference, Experiment, InterleavingResult
from reranker.service.reports.outcomes import DECIDING, MEASURES, Figures, Unit
from reranker.service.reports.report import OnlineReport
from reranker.service.reports.statistics import LEAST_PEOPLE

Row = Sequence[object]

LABELS = "Searches", "People", *(measure.label for measure in MEASURES.values())
CHANGED_HEADINGS = "Query", "People", "Reranked", "Control"
HEADLINES = {
    "better": "Our order is better than the engine's.",
    "worse": "Our order is worse than the engine's.",
    "same": "Our order makes no difference that matters.",
    "undecided": "It is too early to tell.",
}
HOW_TO_SPLIT = (
    "To find out, turn the mode on for half of the people: `reranker mode on --share 0.5`. A pilot, or the days "
    "before and after a change, would differ in more than the order."
)


class Sentences(msgspec.Struct, frozen=True):
    verdict: str  # The experiment's, or without one, that of interleaving. "unmeasured" if there is neither.
    headline: str
    details: list[str]
    warnings: list[str]
    table: list[list[str]]  # The arms side by side, with the headings first.


def in_words(report: OnlineReport) -> Sentences:
    experiment, interleaving = report.experiment, report.interleaving
    details = [_of_experiment(experiment)] if experiment else []
    details += [_of_interleaving(interleaving)] if interleaving else []
    warnings = [_of_mismatch(experiment)] if experiment and experiment.sample_ratio_mismatch else []
    if not report.days and report.coverage < 1:
        verdict, headline = "unmeasured", "The journal is being read."
    elif not report.days:
        verdict, headline, details = "unmeasured", "No searches were logged in this period.", [HOW_TO_SPLIT]
    elif not any(figures["click_rate"] for figures in report.arms.values()):
        verdict, headline = "unmeasured", "No search has led to a visit."
        details = ["Without visits there is nothing to compare. Check that the tracker is on the results page."]
    elif result := experiment.differences[DECIDING] if experiment else interleaving:
        verdict, headline = result.verdict, HEADLINES[result.verdict]
    else:
        verdict, headline, details = "unmeasured", "There is no fair comparison yet.", [HOW_TO_SPLIT]
    return Sentences(verdict, headline, details, warnings, _table(report))


def further_tables(report: OnlineReport) -> dict[str, list[Row]]:
    """What the terminal lists, and the page plots or lists for itself. Each has its title, and its headings first."""
    days: list[Row] = [["Day", "Arm", *LABELS]]
    days += [[day.date, arm, *_cells(own)] for day in report.days for arm, own in day.arms.items() if own["searches"]]
    tables = {"Every logged search, by day in UTC": days}
    for change, queries in ("gained", report.gained), ("lost", report.lost):
        rows = [[each.query, each.people, f"{each.reranked:.2f}", f"{each.control:.2f}"] for each in queries]
        tables[f"Queries that {change} most in mean reciprocal rank"] = [CHANGED_HEADINGS, *rows]
    tables["Queries that fail"] = [["Query", "People", "Helped"], *map(astuple, report.failed)]
    return {title: rows for title, rows in tables.items() if rows[1:]}


def _cells(figures: Figures) -> list[str]:
    measured = (_figure(figures[name], measure.unit) for name, measure in MEASURES.items())
    return [f"{figures['searches']:,}", f"{figures['people']:,}", *measured]


def _figure(value: float | None, unit: Unit) -> str:
    if value is None:
        return "–"
    return {"share": f"{value:.1%}", "score": f"{value:.3f}", "seconds": f"{value:.1f} s"}[unit]


def _of_experiment(experiment: Experiment) -> str:
    reranked, control = experiment.arms.values()
    gap = experiment.differences[DECIDING]
    opening = (
        f"From {experiment.since} to {experiment.until}, people were split at random: {reranked['people']:,} got our "
        f"order and {control['people']:,} got the engine's."
    )
    if gap.difference is None:
        return f"{opening} A comparison takes at least {LEAST_PEOPLE} in each arm."
    return (
        f"{opening} The mean reciprocal rank of the first useful visit was {_figure(reranked[DECIDING], 'score')} "
        f"against {_figure(control[DECIDING], 'score')}, where 1 means that the top result always helped."
        + _of_traffic(gap.traffic_needed)
    )


def _of_interleaving(result: InterleavingResult) -> str:
    counts = f"When interleaved with the engine's, our order won {result.wins:,}, lost {result.losses:,} and tied "
    counts += f"{result.ties:,} of the searches."
    if result.share is None:
        return f"{counts} A verdict takes at least {LEAST_PEOPLE} people."
    interval = f"95% interval {result.low:.0%} to {result.high:.0%}"
    return f"{counts} That is {result.share:.0%} of those decided ({interval})." + _of_traffic(result.traffic_needed)


def _of_traffic(needed: float | None) -> str:
    return f" About {needed:,g} times the traffic so far should settle it." if needed else ""


def _of_mismatch(experiment: Experiment) -> str:
    reranked, control = (figures["people"] for figures in experiment.arms.values())
    return (
        f"The arms do not fit the share of {experiment.share:.0%}: {reranked:,} people are in the reranked arm and "
        f"{control:,} in the control. Do not trust the verdict until you know why. One arm's searches may be failing "
        "or going unlogged."
    )


def _table(report: OnlineReport) -> list[list[str]]:
    arms = (report.experiment or report).arms
    sides = zip(LABELS, _cells(arms["reranked"]), _cells(arms["control"]), strict=True)
    rows = [["Measure", "Reranked", "Control"], *map(list, sides)]
    if not report.experiment:
        return rows
    gaps = [_difference(gap, MEASURES[name].unit) for name, gap in report.experiment.differences.items()]
    added = [["Difference (95% interval)", "Verdict"], ["", ""], ["", ""], *gaps]
    return [row + more for row, more in zip(rows, added, strict=True)]


def _difference(gap: Difference, unit: Unit) -> list[str]:
    if gap.difference is None:
        return ["", "Too few people"]
    scale, digits, name = {"share": (100, 1, " points"), "score": (1, 3, ""), "seconds": (1, 1, " s")}[unit]
    difference, low, high = (f"{scale * (value or 0):+.{digits}f}" for value in (gap.difference, gap.low, gap.high))
    verdict = f"Needs {gap.traffic_needed:,g}× the traffic" if gap.traffic_needed else gap.verdict.capitalize()
    return [f"{difference}{name} ({low} to {high})", verdict]
