"""Commands that prepare and check an installation."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import (
    as_text,
    json_flag,
    print_json,
    print_table,
    printable,
    progress,
    with_settings,
    with_stores,
)

if TYPE_CHECKING:
    from reranker.core.settings import Settings
    from reranker.service.stores import Stores

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@click.option("--dry-run", is_flag=True, help="Print the changes, and make none. --json adds each request.")
@click.option("--remove", is_flag=True, help="Remove what setup installed. Indices and the journal stay.")
@click.option(
    "--role",
    "product",
    type=click.Choice(["elasticsearch", "opensearch"]),
    help="Only print a least-privilege role, for this product's security API.",
)
@click.option(
    "--for",
    "purpose",
    type=click.Choice(["service", "search", "setup"]),
    help="Whose role: the service's (the default), a searcher's, or that of whoever runs setup and index.",
)
@json_flag
@with_settings
def setup(settings: Settings, dry_run: bool, remove: bool, product: Any, purpose: Any, as_json: bool) -> None:
    """Install the search template and the index template in the cluster. It is safe to repeat."""
    import json

    import es_setup
    from reranker.cluster.connection import Connection

    if (purpose and not product) or (product and remove):
        raise click.UsageError("--for goes with --role, and --remove does not.")
    if product:
        return click.echo(json.dumps(es_setup.role(settings, product, purpose or "service"), indent=2))
    with closing(Connection(settings)) as connection:
        if dry_run:
            changes = es_setup.plan(connection, settings, removing=remove)
        else:
            changes = (es_setup.remove if remove else es_setup.install)(connection, settings)
    if as_json:
        return print_json({"dry_run": dry_run, "changes": changes})
    return click.echo("\n".join([*map(str, changes), *(["A dry run: nothing was changed."] if dry_run else [])]))


@click.command()
@json_flag
@with_settings
def doctor(settings: Settings, as_json: bool) -> None:
    """Check the installation, and say how to fix each fault. Exits with 1 if there is one."""
    from reranker.doctor import examine

    findings = list(examine(settings))
    counts = Counter(finding.status for finding in findings)
    if as_json:
        print_json({"healthy": not counts["fault"], "findings": findings})
    else:
        for finding in findings:
            status = click.style(f"{finding.status:8}", fg=COLOURS[finding.status])
            click.echo(f"{status} {finding.check:12} {printable(finding.detail)}")
            if finding.fix:
                click.echo(f"{'':21} Fix: {printable(finding.fix)}")
        click.echo(f"\nFaults: {counts['fault']}. Warnings: {counts['warning']}.")
    if counts["fault"]:
        click.get_current_context().exit(1)


@click.command()
@click.option(
    "--move",
    nargs=2,
    type=as_text,
    metavar="COLLECTION INDEX",
    help="Count a collection's evidence as that of another index, alias or collection, and train.",
)
@json_flag
@with_stores
def collections(stores: Stores, move: tuple[str, str] | None, as_json: bool) -> None:
    """List the collections that there is evidence about, with the indices that each is made of."""
    from reranker.service.models import collections

    if move:
        from reranker.service.models.training import retrain

        progress(printable(f"Moved {move[0]} to {collections.move(stores, *move)}. Training."))
        retrain(stores)
    resolve = stores.naming().resolve
    found = {name: stores.engine.indices(resolve(name)) for name in collections.learned(stores)}
    if as_json:
        return print_json({"collections": found})
    return print_table(["Collection", "Indices"], [(name, ", ".join(found[name]) or "none") for name in found])


COMMANDS = setup, doctor, collections
