"""Commands that serve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from reranker.cli.common import progress, with_settings

if TYPE_CHECKING:
    from reranker.core.settings import Settings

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

    progress("Starting. The first start compiles the kernels, which takes a while.")
    server.serve(settings, host, port, workers, log_requests=log_requests)


COMMANDS = (serve,)
