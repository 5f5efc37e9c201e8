"""Serving on Granian."""

import gc
import logging.config
import socket
from collections.abc import Callable
from functools import partial

from flask import Flask
from granian import Granian
from granian.constants import Interfaces
from granian.http import HTTP1Settings, HTTP2Settings

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings
from reranker.service.service import Service
from reranker.web import logs, metrics
from reranker.web.app import create_app
from reranker.web.asgi import Bridge

MAX_HEADER_BYTES = 128 << 10


def serve(
    settings: Settings,
    host: str,
    port: int,
    workers: int,
    application: Callable[[Settings], Flask] = create_app,
    log_requests: bool = False,
) -> None:
    """Serve until stopped. Kernels are compiled, and the stores checked, before the port opens."""
    address = "127.0.0.1" if host == "localhost" else host
    try:  # Granian would share the port with another Granian, and each would get some of the requests.
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InvalidInput(f"Cannot serve on {host}:{port}: {error.strerror}") from error
    logging.config.dictConfig(logs.configuration())
    Service(settings).start().close()
    metrics.start_afresh(settings.data_dir)
    server = Granian(
        "reranker",
        address=address,
        port=port,
        interface=Interfaces.ASGINL,
        workers=workers,
        http1_settings=HTTP1Settings(max_buffer_size=MAX_HEADER_BYTES),
        http2_settings=HTTP2Settings(max_headers_size=MAX_HEADER_BYTES),
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=30,
        log_dictconfig=logs.configuration(log_requests),
    )
    try:
        server.serve(target_loader=partial(_load, application, settings), wrap_loader=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise InvalidInput(f"Cannot serve on {host}:{port}: {error}") from error


def _load(application: Callable[[Settings], Flask], settings: Settings) -> Bridge:
    app = Bridge(application(settings))
    gc.freeze()  # What is loaded by now lives for good, and walking it would stall a request now and then.
    gc.set_threshold(20_000)  # The default is a few requests' worth of hits, which hold no cycles.
    return app
