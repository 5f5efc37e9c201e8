"""Files in the data folder: private to their owner, and never seen half written."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from reranker.core.files import make_private


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep out the other threads and processes that lock this folder."""
    make_private(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def flush(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class GenerationFiles:
    """A folder with one file for each generation."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, id: str) -> Path:
        return self.folder / f"{quote(id, safe='')}.generation"

    def ids(self) -> list[str]:
        return sorted(unquote(path.stem) for path in self.folder.glob("*.generation"))

    def delete(self, id: str) -> None:
        self.path(id).unlink(missing_ok=True)

    @contextmanager
    def draft(self, id: str) -> Iterator[Path]:
        """Give an empty file to write to, which becomes the generation's if the block succeeds."""
        self.remove_abandoned_drafts()
        draft = self.folder / f"{secrets.token_hex(8)}.draft"
        with locked(self.folder):
            descriptor = os.open(draft, os.O_CREAT | os.O_RDONLY, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # It ends with this process, however that ends.
        try:
            yield draft
            draft.replace(self.path(id))
        finally:
            draft.unlink(missing_ok=True)
            os.close(descriptor)

    def remove_abandoned_drafts(self) -> None:
        """Remove the drafts whose writers have died."""
        with locked(self.folder):
            for draft in self.folder.glob("*.draft"):
                with suppress(FileNotFoundError, BlockingIOError), draft.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()
