"""Commands that say who gets our order, and whether it helped them."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import as_name, json_flag, print_json, print_table, printable, with_stores

if TYPE_CHECKING:
    from reranker.service.stores import Stores

SHARE = click.FloatRange(0, 1)


@click.command()
@click.argument("mode", type=click.Choice(["off", "shadow", "on"]), required=False)
@click.option("--pilot", type=as_name, metavar="USERS", help="With `on`: only for these people, separated by commas.")
@click.option("--share", type=SHARE, help="With `on`: only for this share of people, and the pilot.")
@click.option("--interleave", type=SHARE, help="With `on`: mix our order with the engine's on this share of searches.")
@json_flag
@with_stores
def mode(stores: Stores, mode: Any, pilot: str | None, as_json: bool, **shares: float | None) -> None:
    """Show or set the roll-out mode. Shadow logs and learns, but returns the engine's order."""
    from reranker.service.rollout import describe_mode, interleaved_share, set_mode

    if mode != "on" and (pilot or any(share is not None for share in shares.values())):
        raise click.UsageError("--pilot, --share and --interleave go with `on`.")
    people = [user.strip() for user in (pilot or "").split(",") if user.strip()]
    state = set_mode(stores, mode, people, **shares) if mode else stores.shared.read()
    if not as_json:
        return click.echo(printable(describe_mode(state, stores.settings)))
    interleaving = {"interleave": share} if (share := interleaved_share(state, stores.settings)) else {}
    return print_json({"mode": state.mode, "pilot": state.pilot, "share": state.share, **interleaving})


@click.command()
@click.option("--days", type=click.IntRange(1, 366), default=28, show_default=True, help="How far back to look.")
@json_flag
@with_stores
def report(stores: Stores, days: int, as_json: bool) -> None:
    """Say whether our order helped: compare the people who got it with those who did not."""
    from msgspec.structs import asdict

    from reranker.service.reports.report import online_report
    from reranker.service.reports.sentences import further_tables, in_words

    results = online_report(stores, days)
    words = in_words(results)
    if as_json:
        return print_json({"verdict": words.verdict, "warnings": words.warnings, **asdict(results)})
    for paragraph in words.headline, *(f"Warning: {warning}" for warning in words.warnings), *words.details:
        click.echo(textwrap.fill(paragraph, 100) + "\n")
    tables = {f"Since {results.since}": words.table} if results.days else {}
    for title, (headings, *rows) in (tables | further_tables(results)).items():
        click.echo(f"{title}:\n")
        print_table(headings, rows)
        click.echo()
    return None


COMMANDS = mode, report
