"""The demo command."""

from __future__ import annotations

import logging
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from reranker.cli.common import print_table, progress
from reranker.cli.serving import port_flag

if TYPE_CHECKING:
    from flask import Flask

    from reranker.core.settings import Settings
    from reranker.service.service import Service

SHOWN = 5


@click.command()
@port_flag
def demo(port: int) -> None:
    """Try it on a fictional intranet with a simulated history. Your settings and data are left alone."""
    progress("Starting. The first start compiles the kernels, which takes a minute or two.")
    from reranker.demo.installation import demo_settings, populate
    from reranker.service.models.training import retrain
    from reranker.service.service import Service
    from reranker.web.server import serve

    # The training that follows an erasure is a new process, which would read a reranker.toml in the working folder.
    with TemporaryDirectory(prefix="reranker-demo-") as folder, chdir(folder):
        settings = demo_settings(Path(folder))
        with closing(Service(settings).start()) as service:
            progress("Loading and training...")
            populate(service.stores)
            if manifest := retrain(service.stores):
                report = manifest.report
                click.echo(
                    f"\nLarkfield is a fictional company, and its history is simulated: "
                    f"{report.visits:,} visits by {report.people} people."
                )
            _print_showcase(service)
        logging.disable(logging.WARNING)  # The server's own lines would bury the address.
        serve(settings, "127.0.0.1", port, 1, partial(_application, port))


def _print_showcase(service: Service) -> None:
    from reranker.demo.intranet import SHOWCASE, people, tasks, usual_tasks
    from reranker.engines.engine import Access, TextSearch
    from reranker.service.search.reranking import Options

    staff = {person["id"]: f"{person['name']} ({person['role']})" for person in people()}
    task_names = {task["id"]: task["name"] for task in tasks()}
    search = TextSearch(query=SHOWCASE.query, size=SHOWN)
    before = service.stores.engine.search(search, Access()).hits
    for user in SHOWCASE.people:
        task = usual_tasks()[user]
        page = service.searching.search(search, user, task, Options(experts=3, log=False), Access())
        click.echo(f'\n{staff[user]} searches for "{SHOWCASE.query}", in the task "{task_names[task]}".\n')
        titles = ([hit["_source"]["title"] for hit in hits] for hits in (before, page.hits))
        print_table(["#", "Before: the engine's order", "After"], list(zip(range(1, SHOWN + 1), *titles, strict=False)))
        click.echo("\nPeople to ask: " + ", ".join(staff[expert.user] for expert in page.experts))


def _application(port: int, settings: Settings) -> Flask:
    from reranker.demo.intranet import usual_tasks
    from reranker.web.app import create_app
    from reranker.web.pages import DEMO

    logging.disable(logging.INFO)
    app = create_app(settings)
    app.config[DEMO] = usual_tasks()
    click.echo(f"\nServing until Ctrl+C. Pick a person and search at http://127.0.0.1:{port}/_rerank/ui/")
    return app


COMMANDS = (demo,)
