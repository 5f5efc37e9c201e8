"""The embedded engine's highlights: escaped HTML, with matches in <em>."""

from collections.abc import Iterator, Set
from functools import lru_cache
from html import escape

import regex

from reranker.core.text import SIGNS, Analyser

LEAD = 40  # Characters shown before the first match.
SCANNED = 20_000  # How far into a text a match is looked for.

_RUN = regex.compile(
    rf"(?:\.(?=net\b))?[\p{{L}}\p{{N}}][\p{{L}}\p{{N}}\p{{M}}\p{{Cf}}]{{0,200}}{SIGNS}", regex.IGNORECASE
)


class Highlighter:
    def __init__(self, analyser: Analyser) -> None:
        self._terms = lru_cache(maxsize=50_000)(lambda run: frozenset(analyser.index_terms(run)))

    def fragment(self, text: str, terms: Set[str], length: int) -> str:
        """About `length` characters around the first match, or from the start if there is none."""
        first, first_end = next(self._matches(text[:SCANNED], terms), (0, 0))
        start = 0 if first_end <= length - LEAD or len(text) <= length else max(0, first - LEAD)
        if start:
            start = text.find(" ", start, first) + 1 or start
        text = text[start : start + length + 1]
        if len(text) > length and (space := text.rfind(" ", length - LEAD)) > 0:
            text = text[:space]
        parts, done = [], 0
        for begin, end in self._matches(text, terms):
            if end > done:
                parts += [escape(text[done:begin]), "<em>", escape(text[max(begin, done) : end]), "</em>"]
                done = end
        return "".join([*parts, escape(text[done:])]).replace("</em><em>", "")

    def _matches(self, text: str, terms: Set[str]) -> Iterator[tuple[int, int]]:
        for run in _RUN.finditer(text) if terms else ():
            found = self._terms(run[0])
            if terms.isdisjoint(found):
                continue
            # A run of several terms is in a script without spaces, so only the matching parts are marked.
            parts = sorted(
                (at, at + len(term))
                for term in (found & terms if len(found) > 1 else ())
                for at in range(*run.span())
                if text.startswith(term, at) and not term.isascii()
            )
            yield from parts or [run.span()]
