"""Files in the data folder: private to their owner, and never seen half written."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

ABANDONED_AFTER = 3600.0  # Seconds without a write, after which a draft's writer is taken to be dead.


def make_private(folder: Path) -> None:
    """Create a folder and its missing parents. One that exists keeps the mode that its owner gave it."""
    if not folder.exists():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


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
        self._remove_abandoned_drafts()

    @contextmanager
    def draft(self, id: str) -> Iterator[Path]:
        """An empty file to write to, which becomes the generation's if the block succeeds."""
        make_private(self.folder)
        self._remove_abandoned_drafts()
        draft = self.folder / f"{secrets.token_hex(8)}.draft"
        try:
            draft.touch(mode=0o600)
            yield draft
            draft.replace(self.path(id))
        finally:
            draft.unlink(missing_ok=True)

    def _remove_abandoned_drafts(self) -> None:
        for draft in self.folder.glob("*.draft"):
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - ABANDONED_AFTER:
                    draft.unlink()
