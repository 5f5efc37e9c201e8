"""Commands that prepare and check an installation."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import json_flag, print_json, printable, with_settings

if TYPE_CHECKING:
    from reranker.core.settings import Settings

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


COMMANDS = setup, doctor
