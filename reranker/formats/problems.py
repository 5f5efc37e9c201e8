"""What is wrong with some input, gathered so that one run shows many bad rows."""

import reprlib
from pathlib import Path

from reranker.core.errors import InvalidInput

MAX_PROBLEMS = 20
BAD_DATA = (ValueError, OverflowError, RecursionError)  # All that the parsers raise. Each means bad input.

Place = int | str  # A line's number, or the whole phrase.

_abridged = reprlib.Repr()
_abridged.maxstring, _abridged.maxlevel = 80, 2
quoted = _abridged.repr


class Problem(ValueError):
    """The remedy names a flag, so it is told only to someone who is reading a file."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy


class Ambiguous(Problem):
    """A value that can be read in two ways, or that contradicts the flag which says how."""


class Fatal(Problem):
    """Reading on would be impossible, or would only say the same of every row."""


class Problems:
    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lines: list[str] = []

    def add(self, place: Place, error: Exception) -> None:
        """Note a problem, and raise them all if there is no point in going on."""
        where = f"line {place}" if isinstance(place, int) else place
        what = "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")
        if self._path:
            where = f"{self._path}, {where}"
            if isinstance(error, Problem) and error.remedy:
                what += f". {error.remedy}"
        self._lines.append(f"{where}: {what}.")
        if len(self._lines) == MAX_PROBLEMS:
            self._lines.append(f"Stopped after {MAX_PROBLEMS} problems.")
            self.raise_any()
        if isinstance(error, Fatal):
            self.raise_any()

    def raise_any(self) -> None:
        if self._lines:
            raise InvalidInput("\n".join(self._lines).encode(errors="backslashreplace").decode())
