"""Commands that serve: an installation, or the demo."""

from __future__ import annotations

import logging
import shlex
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reranker.cli.common import DEMO_FOLDER, print_table, progress, with_settings

if TYPE_CHECKING:
    from flask import Flask

    from reranker.core.settings import Settings
    from reranker.service.service import Service

SHOWN = 5
TO_TRY = "report", "train", "models --rollback"

port_flag = click.option("--port", type=click.IntRange(1, 65_535), default=8700, show_default=True)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@port_flag
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="One for each core.")
@click.option("--log-requests", is_flag=True, help="Log every request, and not only those that fail.")
@with_settings
def serve(settings: Settings, host: str, port: int, workers: int, log_requests: bool) -> None:
    """Serve the API, the proxy and the pages."""
    from reranker.web import server

    progress("Starting. The first start compiles the kernels, which takes about a quarter of a minute.")
    server.serve(settings, host, port, workers, log_requests=log_requests)


@click.command()
@port_flag
@click.option(
    "--data-dir",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=DEMO_FOLDER,
    show_default=True,
    help="Where the demo keeps its data from one run to the next.",
)
def demo(port: int, folder: Path) -> None:
    """Try it on a fictional intranet with a simulated history. Your settings and data are left alone."""
    from reranker.demo.installation import install

    settings = install(folder, progress)
    progress("Starting the server")
    from reranker.service.service import Service
    from reranker.web.server import serve

    # A training that a worker starts is a new process, which would read a reranker.toml in the working folder.
    with chdir(folder):
        click.echo("\nLarkfield is a fictional company, and its history is simulated.")
        with closing(Service(settings).start()) as service:
            _print_showcase(service)
        click.echo(
            f"\nThe demo keeps its data in {folder}. Delete that to start afresh. Other commands can use it too:\n"
            + "\n".join(f"  reranker {command} --data-dir {shlex.quote(str(folder))}" for command in TO_TRY)
        )
        logging.disable(logging.WARNING)  # The server's own lines would bury the address.
        serve(settings, "127.0.0.1", port, 1, partial(_application, port))


def _print_showcase(service: Service) -> None:
    from reranker.demo.intranet import PEOPLE, SHOWCASE_PEOPLE, SHOWCASE_QUERY, TASKS, USUAL_TASKS
    from reranker.engines.engine import Access, TextSearch
    from reranker.service.search.reranking import Options

    staff = {user: f"{person['name']} ({person['role']})" for user, person in PEOPLE.items()}
    search = TextSearch(query=SHOWCASE_QUERY, size=SHOWN)
    before = service.stores.engine.search(search, Access()).hits
    for user in SHOWCASE_PEOPLE:
        task = USUAL_TASKS[user]
        page = service.searching.search(search, user, task, Options(experts=3, log=False), Access())
        name = TASKS[task]["name"]
        click.echo(f'\n{staff[user]} searches for "{SHOWCASE_QUERY}", in the task "{name}".\n')
        titles = ([hit["_source"]["title"] for hit in hits] for hits in (before, page.hits))
        print_table(["#", "Before: the engine's order", "After"], list(zip(range(1, SHOWN + 1), *titles, strict=False)))
        click.echo("\nPeople to ask: " + ", ".join(staff[expert.user] for expert in page.experts))


def _application(port: int, settings: Settings) -> Flask:
    from reranker.demo.intranet import USUAL_TASKS
    from reranker.web.app import create_app
    from reranker.web.pages import DEMO

    logging.disable(logging.INFO)
    app = create_app(settings)
    app.config[DEMO] = USUAL_TASKS
    click.echo(f"\nServing until Ctrl+C. Pick a person and search at http://127.0.0.1:{port}/_rerank/ui/")
    return app


COMMANDS = serve, demo
