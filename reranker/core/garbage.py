"""Keeping Python's cycle collector out of bulk work on events."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Pause the collector. Events hold no cycles, and searching millions of them for some can double a job's time."""
    if not gc.isenabled():  # Whoever paused it will start it again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
