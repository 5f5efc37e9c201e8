"""Commands that move data in and out."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

import click

from reranker.cli import common
from reranker.cli.common import FILE, Command, json_flag, print_json, printable, progress, with_settings, with_stores
from reranker.core.errors import InvalidInput
from reranker.core.garbage import no_garbage_collection

if TYPE_CHECKING:
    from reranker.core.documents import Document
    from reranker.core.settings import Settings
    from reranker.formats import Notes, ReadOptions
    from reranker.service.stores import Stores

Row = TypeVar("Row")

READING_FLAGS: dict[str, dict[str, Any]] = {
    "column": {"multiple": True, "metavar": "OURS=THEIRS", "help": "The name of one of our fields in the file."},
    "dates": {"type": click.Choice(["day-first", "month-first"]), "help": "How to read 01/02/2026."},
    "decimal": {"type": click.Choice(["point", "comma"]), "help": "The decimal mark."},
    "separator": {"help": "The character between cells, or `tab`."},
    "encoding": {"help": "Such as cp1252, if it is not UTF-8."},
    "timezone": {"help": "Of times that name none, such as Europe/Oslo. UTC unless given."},
}


def with_read_options(command: Command) -> Command:
    """Add the reading flags, and pass them as one `ReadOptions` after the command's first argument."""

    @wraps(command)
    def run(*given: Any, **arguments: Any) -> None:
        from reranker.formats import ReadOptions

        flags = {name: value for name in READING_FLAGS if (value := arguments.pop(name))}
        command(*given, ReadOptions.from_flags(**flags), **arguments)

    flagged: Command = run
    for name, details in reversed(READING_FLAGS.items()):
        flagged = click.option(f"--{name}", **details)(flagged)
    return flagged


def rows_of(files: Sequence[Path], read: Callable[[Path], Iterator[Row]], notes: Notes) -> Iterator[Row]:
    """Read each file in turn. One that holds nothing at all is refused, as it is probably the wrong file."""
    for file in files:
        left_out, rows = notes.left_out.total(), read(file)
        if (first := next(rows, None)) is not None:
            yield first
            yield from rows
        elif notes.left_out.total() == left_out:
            raise InvalidInput(f"There is nothing to read in {file}.")


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@json_flag
@with_stores
@with_read_options
def index(stores: Stores, options: ReadOptions, files: Sequence[Path], as_json: bool) -> None:
    """Add documents to the engine, or replace them."""
    from reranker.formats import Notes, read_documents

    settings, notes = stores.settings, Notes()
    body_field = settings.fields("body", settings.index.__eq__)[0]

    def documents(notes: Notes) -> Iterator[Document]:
        return rows_of(files, lambda file: read_documents(file, options, settings.metadata, body_field, notes), notes)

    if settings.cluster_url:  # A cluster has no transactions, so every file is checked first.
        deque(documents(Notes()), maxlen=0)
    count = stores.engine.index(documents(notes))
    for line in notes.describe_left_out():
        progress(printable(line))
    print_json({"indexed": count}) if as_json else click.echo(f"Indexed {count:,} documents.")


@click.command("import")
@click.argument("files", nargs=-1, type=FILE)
@click.option("--ubi-indices", is_flag=True, help="Read the cluster's ubi_queries and ubi_events.")
@click.option("--object-id-field", metavar="NAME", help="The `object_id_field` under which UBI names documents.")
@click.option("--dry-run", is_flag=True, help="Say what was understood, and store nothing.")
@json_flag
@with_settings
@with_read_options
def import_(
    settings: Settings,
    options: ReadOptions,
    files: Sequence[Path],
    ubi_indices: bool,
    object_id_field: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Add searches and visits to the journal. They count from the next `train`."""
    from msgspec.structs import replace

    from reranker.formats import read_events, read_ubi_indices
    from reranker.service.feedback.import_summary import ImportSummary
    from reranker.service.feedback.importing import import_events
    from reranker.service.stores import Stores

    if ubi_indices == bool(files):
        raise click.UsageError("Give either files or --ubi-indices.")
    options = replace(options, id_fields=[object_id_field] if object_id_field else settings.fields("id"))
    summary, new = ImportSummary(), 0
    if files:
        events = rows_of(files, lambda file: read_events(file, options, summary.notes), summary.notes)
    elif settings.cluster_url:
        from es_setup.roles import UBI_INDICES
        from reranker.cluster.connection import Connection
        from reranker.cluster.results import scan

        events = read_ubi_indices(partial(scan, Connection(settings), body={}), UBI_INDICES, options, summary.notes)
    else:
        raise InvalidInput("--ubi-indices reads from a cluster: set RERANKER_CLUSTER_URL.")
    events = summary.count(events, progress)
    if dry_run:
        deque(events, maxlen=0)
    else:
        with closing(Stores(settings)) as stores, no_garbage_collection():
            _, new = import_events(stores, events)
    summary.look_up_documents(settings)
    if as_json:
        print_json({"read": summary.read, "new": new} | summary.figures())
    else:
        ending = ". This was a dry run, so nothing was stored." if dry_run else f", and stored {new:,} new."
        click.echo("\n".join(map(printable, [f"Read {summary.read:,} events{ending}", *summary.lines()])))


@click.command()
@click.option("--format", type=click.Choice(["jsonl", "csv"]), default="jsonl")
@click.option("--output", "-o", type=click.Path(dir_okay=False, allow_dash=True), default="-")
@with_stores
@no_garbage_collection()
def export(stores: Stores, format: Any, output: str) -> None:
    """Write out the whole journal, each search and visit once, in a form that `import` reads."""
    import gzip

    from reranker.formats import write_events
    from reranker.service.feedback.exporting import exported_events

    events = exported_events(stores)
    try:
        if output != "-":
            Path(output).touch(mode=0o600)  # As private as the journal.
        with (gzip.open if output.endswith(".gz") else click.open_file)(output, "wt", encoding="utf-8") as file:
            count = write_events(events, cast(TextIO, file), format)
    except BrokenPipeError:  # As into `head`. Click ends quietly.
        raise
    except OSError as error:
        raise InvalidInput(f"Cannot write {output}: {error.strerror}") from error
    progress(f"Exported {count:,} events.")


@click.command()
@click.argument("user", type=common.as_name)
@json_flag
@with_stores
def forget(stores: Stores, user: str, as_json: bool) -> None:
    """Erase a person from the journal, the cache and every kept generation."""
    from reranker.service.models import generations
    from reranker.service.models.training import retrain
    from reranker.service.privacy import people

    erased = people.forget(stores, user)
    similar = [] if erased else people.similar_names(stores, user)
    if stores.shared.read().needs_purge:
        progress("Erased from the journal and the cache. Training a generation without them...")
        retrain(stores, repair=True)
        if notice := generations.rollback_notice(stores.shared.read()):
            progress(notice)
    if as_json:
        print_json({"erased": erased, "similar": similar} if similar else {"erased": erased})
    else:
        hint = f" Did you mean {printable(', '.join(similar))}?" if similar else ""
        click.echo(f"Erased {erased:,} events.{hint}")


COMMANDS = index, import_, export, forget
