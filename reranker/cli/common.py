"""What the commands share: settings flags, the stores, and output."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]

FLAGS = {
    "data_dir": "The folder for the journal, the generations and the embedded stores.",
    "cluster_url": "The cluster's nodes, separated by commas.",
    "index": "The default collection.",
    "redis_url": "Redis, in place of the embedded cache.",
    "journal": "local or cluster.",
}
DEMO_FOLDER = Path("reranker-demo")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def as_text(argument: str) -> str:
    """As an argument's type. Python passes on bytes that it could not decode, and nothing could store them."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def as_name(argument: str) -> str:
    """As the type of an argument that names people. An empty one is usually a shell variable that was not set."""
    if not argument.strip(", "):
        raise click.BadParameter("it names nobody.")
    return as_text(argument)


def with_settings(command: Command) -> Command:
    """Add the settings flags, and pass the settings as the first argument."""

    @wraps(command)
    def run(config: Path | None, **arguments: Any) -> None:
        from reranker.core.settings import load_settings

        command(load_settings(config, **{name: arguments.pop(name) for name in FLAGS}), **arguments)

    flagged: Command = click.option("--config", type=FILE, help="A settings file, in place of reranker.toml.")(run)
    for name, meaning in reversed(FLAGS.items()):
        flagged = click.option(f"--{name.replace('_', '-')}", help=meaning)(flagged)
    return flagged


def with_stores(command: Command) -> Command:
    """As `with_settings`, but pass the opened stores."""

    @wraps(command)
    def run(settings: Any, **arguments: Any) -> None:
        from reranker.service.stores import Stores

        with closing(Stores(settings)) as stores:
            if DEMO_FOLDER.is_dir() and settings == type(settings)() and not stores.shared.read().generation:
                progress(f"This uses {settings.data_dir}. For the demo's data, add --data-dir {DEMO_FOLDER}.")
            command(stores, **arguments)

    return with_settings(run)


def progress(message: str) -> None:
    click.echo(message, err=True)


def print_json(value: Any) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def print_table(headings: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Cells are plain text: a title may hold anything, markup and terminal codes included."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
