"""Keeping long waits off a server's event loop, where one would hold up every other request."""

from contextvars import ContextVar

on_event_loop = ContextVar("on_event_loop", default=False)


class WouldWait(BaseException):
    """Ends a request on the event loop, so that the server starts it again on a thread. It is not an error."""


def about_to_wait() -> None:
    """Call this before waiting for the cluster, and before the request has changed anything."""
    if on_event_loop.get():
        raise WouldWait
