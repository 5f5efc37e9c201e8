"""The log: one JSON object a line on standard error, which holds nothing that a caller sent but a request id."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonLines(logging.Formatter):
    """An exception is given by its type and its frames. Its message may quote a query, a name or a password.

    The server puts tracebacks in its messages, so only a message's first line is kept.
    """

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage().partition("\n")[0].encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        if id := request_id.get():
            line["request_id"] = id
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = type(error).__name__
            line["stack"] = [f"{f.filename}:{f.lineno} {f.name}" for f in traceback.extract_tb(error.__traceback__)]
        return msgspec.json.encode(line).decode()


def configuration(every_request: bool = False) -> dict[str, Any]:
    """For `logging.config.dictConfig`."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "reranker": {"level": "DEBUG" if every_request else "INFO"},
            "elastic_transport": {"level": "CRITICAL"},  # It quotes the URLs that it requests, which can hold a query.
        },
    }
