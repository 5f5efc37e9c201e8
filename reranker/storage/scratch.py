"""A file in which a long job puts aside what it has no memory for."""

import mmap
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any

from reranker.core.sqlite import failing_as_unavailable

ALIGNMENT, MAPPED_FROM = 64, 256_000  # Bytes. A smaller value is quicker to read than to map.


class Scratch:
    """The file has no name, so nothing else can open it, and it is gone when this process ends in any way."""

    def __init__(self, folder: Path) -> None:
        self._writing = threading.Lock()
        self._folder = folder if os.access(folder, os.W_OK) else Path(gettempdir())
        with failing_as_unavailable(self._folder):
            self._file = TemporaryFile(dir=self._folder)  # noqa: SIM115

    def keep(self, value: Any) -> Callable[[], Any]:
        """Write a value out, and return a function that gives it back.

        Large arrays come back mapped, so they take memory only as far as they are read and as long as they are held.
        """
        arrays: list[pickle.PickleBuffer] = []
        pieces = [memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append)), *(each.raw() for each in arrays)]
        spans = []
        with self._writing, failing_as_unavailable(self._folder):
            for piece in pieces:
                spans.append((self._file.tell(), len(piece)))
                self._file.writelines([piece, bytes(ALIGNMENT - len(piece) % ALIGNMENT)])
            self._file.flush()
        return partial(self._load, *spans)

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported already.
            self._file.close()

    def _load(self, *spans: tuple[int, int]) -> Any:
        start, end = spans[0][0], sum(spans[-1])
        if end - start < MAPPED_FROM:
            data = memoryview(bytearray(os.pread(self._file.fileno(), end - start, start)))
        else:
            start -= start % mmap.ALLOCATIONGRANULARITY
            data = memoryview(mmap.mmap(self._file.fileno(), end - start, access=mmap.ACCESS_COPY, offset=start))
        pickled, *arrays = (data[at - start : at - start + size] for at, size in spans)
        return pickle.loads(pickled, buffers=arrays)
