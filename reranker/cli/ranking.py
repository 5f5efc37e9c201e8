"""Commands that show a ranking, and measure rankings offline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import as_text, json_flag, print_json, print_table, printable, progress, with_settings

if TYPE_CHECKING:
    from reranker.core.settings import Settings
    from reranker.evaluation.comparison import Comparison
    from reranker.ranking.explanation import Explanation
    from reranker.service.search.searching import Page
    from reranker.service.service import Service

METHOD = click.Choice(["auto", "thesis", "slope-one", "content", "clickstream", "knowledge", "fusion"])
RULES_SHOWN = 3


@click.command()
@click.argument("query", type=as_text)
@click.option("--user", type=as_text)
@click.option("--task", type=as_text)
@click.option("--method", type=METHOD)
@click.option("--size", type=click.IntRange(1, 1_000), default=10)
@click.option("--explain", is_flag=True, help="Show each score signal by signal, with the rules that fired.")
@json_flag
@with_settings
def search(
    settings: Settings, query: str, user: str | None, task: str | None, size: int, as_json: bool, **options: Any
) -> None:
    """Search as a person would, leaving no trace. On a cluster, this uses RERANKER_SEARCH_AUTH."""
    from reranker.engines.engine import Access, TextSearch
    from reranker.service.search.reranking import Options
    from reranker.service.service import Service

    access = Access()
    if settings.cluster_url:
        from reranker.cluster.connection import authorization

        access = Access(authorization(settings.search_auth))
    with closing(Service(settings).start()) as service:
        page = service.searching.search(
            TextSearch(query=query, size=size), user, task, Options(log=False, private=False, **options), access
        )
        print_json(page) if as_json else print_page(service, page)


def print_page(service: Service, page: Page) -> None:
    rows = []
    for rank, hit in enumerate(page.hits, start=1):
        score = f"{hit['_rerank_score']:.2f}" if "_rerank_score" in hit else ""
        rows.append((str(rank), hit["_id"], service.stores.engine.document(hit).get("title") or "", score))
        if explanation := hit.get("_rerank_explanation"):
            rows += [("", "", f"  {line}", score) for line, score in _account(explanation)]
    print_table(["#", "Id", "Title", "Score"], rows) if rows else click.echo("No matches.")
    if rows and page.reason:
        click.echo(f"In the engine's order: {page.reason.replace('_', ' ')}.")
    if page.experts:
        click.echo(printable("Ask: " + ", ".join(f"{expert.user} ({expert.score:.2f})" for expert in page.experts)))


def _account(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Each weight with its signals under it, then whatever else added to the score, and the rules that fired."""
    for weight in *explanation.weights, None:
        if weight:
            yield f"{weight} weight", f"{explanation.weights[weight]:+.2f}"
        for part in explanation.signals:
            if part.weight == weight:
                yield f"{'  ' if weight else ''}{part.signal} = {part.value:.2f}", f"{part.score:+.2f}"
    for firing in explanation.rules if not explanation.weights else explanation.rules[:RULES_SHOWN]:
        term = firing.term and f"{firing.term}: "
        yield f"  {term}{firing.rule} ({firing.strength})", "" if term else f"{firing.score:+.2f}"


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


COMMANDS = search, evaluate
