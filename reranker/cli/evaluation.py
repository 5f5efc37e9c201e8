"""The command that measures rankings offline."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import json_flag, print_json, print_table, progress, with_settings
from reranker.cli.ranking import METHOD

if TYPE_CHECKING:
    from reranker.core.settings import Settings
    from reranker.evaluation.comparison import Comparison


@click.command()
@click.argument("pack", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
@click.option("--method", "methods", type=METHOD, multiple=True, help="Only this method. All, unless given.")
@json_flag
@with_settings
def evaluate(settings: Settings, pack: Path | None, methods: Sequence[Any], as_json: bool) -> None:
    """Compare each method with the engine: on a pack, or on the journal with the latest feedback held out.

    Nothing is stored or published.
    """
    from reranker.evaluation.comparison import compare
    from reranker.evaluation.trials import from_journal, from_pack
    from reranker.service.stores import Stores

    progress("Training...")
    if pack:
        trial = from_pack(pack, settings)
    else:
        with closing(Stores(settings)) as stores:
            trial = from_journal(stores)
    comparison = compare(trial, methods or METHOD.choices)  # type: ignore[arg-type]
    print_json(comparison) if as_json else print_comparison(comparison)


def print_comparison(comparison: Comparison) -> None:
    from reranker.ranking.metrics import BANDS

    click.echo(f"{comparison.searches:,} held-out searches, judged on their {comparison.judged}.")
    if comparison.hits_judged < comparison.hits:
        click.echo(
            f"Only the hits that people were shown can be judged: {comparison.hits_judged:.1f} of "
            f"{comparison.hits:.1f} for each search, on average."
        )
    bands = [
        (name, *map("{:.0%}".format, each.bands.values())) for name, each in comparison.methods.items() if each.bands
    ]
    if not bands:
        click.echo(
            "Most searches have ten hits or fewer to judge, so these figures compare only their order.\n"
            "They leave out any gain from bringing up a hit from further down, which `reranker report` measures."
        )
    rows = [
        (
            name,
            *(f"{value:.3f}" for value in (each.ndcg, each.map, each.precision, each.recall) if value is not None),
            f"{lift.mean:+.3f} ({lift.low:+.3f} to {lift.high:+.3f})" if (lift := each.lift) else "",
        )
        for name, each in comparison.methods.items()
    ]
    click.echo()
    print_table(["Method", "nDCG@10", "MAP", *(["P@10", "Recall@10"] if bands else []), "Lift in nDCG@10 (95%)"], rows)
    if bands:
        click.echo(f"\nWhere the relevant {comparison.judged} rank:\n")
        print_table(["Method", *BANDS], bands)


COMMANDS = (evaluate,)
