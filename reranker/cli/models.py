"""Commands that train generations and choose among them."""

from __future__ import annotations

import re
import sys
import time
from typing import TYPE_CHECKING

import click

from reranker.cli.common import json_flag, print_json, print_table, progress, with_site
from reranker.core.errors import RerankerError

if TYPE_CHECKING:
    from reranker.service.models.generations import Manifest
    from reranker.service.stores import Stores

SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
VERDICTS = {
    "fitted": "The blend was fitted to this feedback.",
    "prior": "The blend has its cautious prior weights.",
    "engine": "No blend beat the engine on this feedback, so the engine's order stands.",
}


def duration(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text)) or not float(match[1]):
        raise ValueError("give a time such as 90s, 15m, 6h or 1d")
    return float(match[1]) * SECONDS[match[2]]


@click.command()
@click.option("--every", type=duration, metavar="TIME", help="Keep retraining, with a pause such as 15m or 6h.")
@click.option("--repair", is_flag=True, hidden=True)  # How workers ask: see `retrain`.
@json_flag
@with_site
def train(stores: Stores, every: float | None, repair: bool, as_json: bool) -> None:
    """Learn from the journal, check the result against the engine's order, and publish it."""
    from reranker.service.feedback.coverage import ADVICE, journal_coverage
    from reranker.service.models.training import retrain

    while True:
        try:
            if sys.stderr.isatty():  # Under cron, anything on standard error is mailed.
                progress("Training...")
            manifest = retrain(stores, repair)
            if as_json:
                print_json(manifest)
            else:
                click.echo(describe(manifest) if manifest else "There are no visits to learn from yet.")
                coverage = manifest and journal_coverage(stores.journal, stores.engine)
                if coverage and coverage.is_poor:
                    click.echo(f"{coverage} {ADVICE}")
        except RerankerError as error:
            if not every:
                raise
            progress(f"Error: {error}")
        if not every:
            return
        time.sleep(every)


def describe(manifest: Manifest) -> str:
    report = manifest.report
    relevance, rules, check = report.relevance, report.rules, report.check
    lines = [
        f"Published generation {manifest.id}.",
        f"Learned from {report.visits:,} visits by {report.people:,} people, over {report.documents:,} documents.",
        "",
    ]
    if relevance.r_squared is None:
        lines.append(f"Relevance: the prior model, with no R², since {relevance.ratings} ratings tell too little.")
    else:
        terms = "".join(f" {effect:+.2f} {signal}" for signal, effect in relevance.coefficients.items())
        lines.append(
            f"Relevance: R² {relevance.r_squared:.2f} on held-out visits; rating = {relevance.intercept:.2f}{terms}"
        )
    lines.append(f"Position bias: the tenth hit is looked at {10**-report.position_bias:.0%} as often as the first.")
    lines += [
        f"Missing {field}: the SVM is {filling.accuracy:.0%} right on held-out documents "
        f"(majority {filling.majority_accuracy:.0%}), and filled in {filling.filled:,}."
        for field, filling in report.fillings.items()
    ]
    lines += ["", "Rules:", *(f"  {rules.rule_base.in_words(rule)}" for rule in rules.rule_base.rules)]
    folds = zip(rules.fold_accuracy, rules.majority_accuracy, strict=True)
    accuracy = ", ".join(f"{fold:.0%} ({majority:.0%})" for fold, majority in folds)
    lines.append(f"Fold accuracy (majority baseline): {accuracy or 'too few visits, so these are the starting rules'}")
    lines += ["", VERDICTS[check.blend]]
    if check.lift:
        lines.append(
            f"nDCG@10 on {check.searches:,} held-out searches: {check.before:.3f} before, {check.after:.3f} after "
            f"(lift {check.lift.mean:+.3f}, 95% interval {check.lift.low:+.3f} to {check.lift.high:+.3f})."
        )
    elif check.blend == "engine":
        lines.append("The visits have little to do with the hits of the searches that they name. Check their ids.")
    else:
        lines.append("nDCG@10: there are no held-out searches to measure it on.")
    return "\n".join(lines)


@click.command()
@click.option("--rollback", is_flag=False, flag_value="", metavar="[ID]", help="Serve the one before, or that one.")
@json_flag
@with_site
def models(stores: Stores, rollback: str | None, as_json: bool) -> None:
    """List the kept generations, or roll back to one."""
    from reranker.service.models import generations

    state = stores.shared.read() if rollback is None else generations.roll_back(stores, rollback)
    kept = generations.manifests(stores)
    if notice := generations.rollback_notice(state):
        progress(notice)
    if as_json:
        return print_json({"serving": state.generation, "generations": kept})
    if not kept:
        return click.echo("There is no generation yet. Run `reranker train`.")
    rows = [
        (
            "serving" if each.id == state.generation else "",
            each.id,
            f"{each.report.visits:,}",
            each.report.check.blend,
            f"{each.report.check.lift.mean:+.3f}" if each.report.check.lift else "",
        )
        for each in kept
    ]
    return print_table(["", "Generation", "Visits", "Blend", "nDCG@10 lift"], rows)


COMMANDS = train, models
