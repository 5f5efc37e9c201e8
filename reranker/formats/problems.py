"""Errors in the input. They are collected, so that one run lists many bad rows."""

import reprlib
from pathlib import Path

from reranker.core.errors import InvalidInput

MAX_PROBLEMS = 20
BAD_DATA = (ValueError, OverflowError, RecursionError)  # Everything that the parsers raise on bad input.

Place = int | str  # A line number, or a phrase such as "sheet 'March', row 2".

_abridged = reprlib.Repr()
_abridged.maxstring, _abridged.maxlevel = 80, 2
quoted = _abridged.repr


class Problem(ValueError):
    """An error with a remedy. Remedies name command-line flags, so they are shown for files and not for requests."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy


class Ambiguous(Problem):
    """A value that can be read in two ways, or that contradicts the flag which says how."""


class Fatal(Problem):
    """A problem that stops the reading, because going on is impossible or would repeat it for every row."""


class Problems:
    """The problems found so far in a file, or in a request if there is no `path`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lines: list[str] = []

    def add(self, place: Place, error: Exception) -> None:
        """Note a problem, and raise them all if there is no point in going on."""
        where = f"line {place}" if isinstance(place, int) else place
        what = "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")
        if self._path and isinstance(error, Problem) and error.remedy:
            what += f". {error.remedy}"
        self._lines.append(f"{self._path}, {where}: {what}." if self._path else f"{where}: {what}.")
        if len(self._lines) == MAX_PROBLEMS:
            self._lines.append(f"Stopped after {MAX_PROBLEMS} problems.")
        if isinstance(error, Fatal) or len(self._lines) > MAX_PROBLEMS:
            self.raise_any()

    def raise_any(self) -> None:
        if self._lines:
            raise InvalidInput("\n".join(self._lines).encode(errors="backslashreplace").decode())
