"""The command that shows a ranking."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import as_text, json_flag, print_json, print_table, printable, with_settings

if TYPE_CHECKING:
    from reranker.core.settings import Settings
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


COMMANDS = (search,)
