"""Commands that train generations and choose among them."""

from __future__ import annotations

import re
import sys
import time
from typing import TYPE_CHECKING

import click

from reranker.cli.common import json_flag, print_json, print_table, progress, with_stores
from reranker.core.errors import RerankerError

if TYPE_CHECKING:
    from reranker.service.models.generations import Manifest
    from reranker.service.stores import Stores
    from reranker.training.report import Check

SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
WEIGHTS = {
    "text": "how well the text matches",
    "document": "what everyone found useful",
    "user": "each person's own history and groups",
    "task": "the task",
}


def duration(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text)) or not float(match[1]):
        raise ValueError("give a time such as 90s, 15m, 6h or 1d")
    return float(match[1]) * SECONDS[match[2]]


@click.command()
@click.option("--every", type=duration, metavar="TIME", help="Keep retraining, with a pause such as 15m or 6h.")
@click.option("--rules", is_flag=True, help="Also print the rules that the `thesis` method has learned.")
@click.option("--repair", is_flag=True, hidden=True)  # How workers ask: see `retrain`.
@json_flag
@with_stores
def train(stores: Stores, every: float | None, rules: bool, repair: bool, as_json: bool) -> None:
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
                click.echo(describe(manifest, rules) if manifest else "There are no visits to learn from yet.")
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


def describe(manifest: Manifest, with_rules: bool = False) -> str:
    """Whether it helped, by how much and through what, and then what else was learned."""
    report = manifest.report
    relevance, rules = report.relevance, report.rules
    lines = [
        f"Published generation {manifest.id}.",
        *_verdict(report.check),
        "",
        f"Learned from {report.visits:,} visits by {report.people:,} people, over {report.documents:,} documents.",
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
    if with_rules:
        lines += ["", "Rules:", *(f"  {rules.rule_base.in_words(rule)}" for rule in rules.rule_base.rules)]
        folds = zip(rules.fold_accuracy, rules.majority_accuracy, strict=True)
        accuracy = ", ".join(f"{fold:.0%} ({majority:.0%})" for fold, majority in folds)
        lines.append(f"Fold accuracy (majority baseline): {accuracy or 'too few visits to learn rules from'}")
    return "\n".join(lines)


def _verdict(check: Check) -> list[str]:
    from reranker.training.report import THIN

    lift = check.lift
    if check.blend == "engine":
        lines = [
            "Reranking would not help on this feedback, so the engine's order stands.",
            "Only a person's own new visits and saved profile will move a hit.",
        ]
    elif lift and lift.low > 0 and check.searches >= THIN:
        lines = ["Reranking helps."]
    else:
        lines = ["It is too early to tell whether reranking helps. Nothing shows that it does harm."]
    if lift:
        lines.append(
            f"nDCG@10 on {check.searches:,} held-out searches: {check.before:.3f} before, {check.after:.3f} after "
            f"(lift {lift.mean:+.3f}, 95% interval {lift.low:+.3f} to {lift.high:+.3f})."
        )
    elif check.blend == "engine":
        lines.append("The visits have little to do with the hits of the searches that they name. Check their ids.")
    else:
        lines.append("nDCG@10: there are no held-out searches to measure it on.")
    if check.parts:
        lines.append("What each weight adds to the other three:")
        lines += [f"  {added:+.3f}  {WEIGHTS[weight]}" for weight, added in check.parts.items()]
    if check.blend == "prior":
        lines.append("There is little feedback so far, so the ranking is close to its prior.")
    return lines


@click.command()
@click.option("--rollback", is_flag=False, flag_value="", metavar="[ID]", help="Serve the one before, or that one.")
@json_flag
@with_stores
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
