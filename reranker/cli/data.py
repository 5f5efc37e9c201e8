"""Commands that move data in and out."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

import click

from reranker.cli.common import FILE, Command, as_name, json_flag, print_json, progress, with_site
from reranker.core.errors import InvalidInput

if TYPE_CHECKING:
    from reranker.formats import ReadOptions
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
    @wraps(command)
    def run(*given: Any, **arguments: Any) -> None:
        from reranker.formats import ReadOptions

        flags = {name: value for name in READING_FLAGS if (value := arguments.pop(name))}
        command(*given, ReadOptions.from_flags(**flags), **arguments)

    flagged: Command = run
    for name, details in reversed(READING_FLAGS.items()):
        flagged = click.option(f"--{name}", **details)(flagged)
    return flagged


def rows_of(files: Sequence[Path], read: Callable[[Path], Iterator[Row]], check_first: bool) -> Iterator[Row]:
    """A store that has no transactions is written to only once every file is known to be good."""
    if check_first:
        deque(rows_of(files, read, check_first=False), maxlen=0)

    def rows() -> Iterator[Row]:
        for file in files:
            found = read(file)
            if (first := next(found, None)) is None:
                raise InvalidInput(f"There is nothing to read in {file}.")
            yield first
            yield from found

    return rows()


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@json_flag
@with_site
@with_read_options
def index(stores: Stores, options: ReadOptions, files: Sequence[Path], as_json: bool) -> None:
    """Add documents to the engine, or replace them."""
    from reranker.formats import read_documents

    settings = stores.settings
    documents = rows_of(
        files, lambda file: read_documents(file, options, settings.metadata), bool(settings.cluster_url)
    )
    count = stores.engine.index(documents)
    print_json({"indexed": count}) if as_json else click.echo(f"Indexed {count:,} documents.")


@click.command("import")
@click.argument("files", nargs=-1, type=FILE)
@click.option("--ubi-indices", is_flag=True, help="Read the cluster's ubi_queries and ubi_events.")
@json_flag
@with_site
@with_read_options
def import_(stores: Stores, options: ReadOptions, files: Sequence[Path], ubi_indices: bool, as_json: bool) -> None:
    """Add searches and visits to the journal. They count from the next `train`."""
    from reranker.formats import read_events, read_ubi_indices
    from reranker.service.feedback.importing import import_events

    if ubi_indices == bool(files):
        raise click.UsageError("Give either files or --ubi-indices.")
    if ubi_indices:
        from reranker.cluster.connection import Connection

        if not stores.settings.cluster_url:
            raise InvalidInput("--ubi-indices reads from a cluster: set RERANKER_CLUSTER_URL.")
        events = read_ubi_indices(Connection(stores.settings).client)
    else:
        events = rows_of(files, lambda file: read_events(file, options), stores.settings.journal == "cluster")
    read, new = import_events(stores, events)
    print_json({"read": read, "new": new}) if as_json else click.echo(f"Read {read:,} events, and stored {new:,} new.")


@click.command()
@click.option("--format", type=click.Choice(["jsonl", "csv"]), default="jsonl")
@click.option("--output", "-o", type=click.Path(dir_okay=False, allow_dash=True), default="-")
@with_site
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
@click.argument("user", type=as_name)
@json_flag
@with_site
def forget(stores: Stores, user: str, as_json: bool) -> None:
    """Erase a person from the journal, the cache and every kept generation."""
    from reranker.service.models.training import retrain
    from reranker.service.privacy import people

    erased = people.forget(stores, user)
    if stores.journal.generations():
        progress("Erased from the journal and the cache. Training a generation without them...")
        retrain(stores)
    print_json({"erased": erased}) if as_json else click.echo(f"Erased {erased:,} events.")


COMMANDS = index, import_, export, forget
