"""Which collection an index belongs to, so that evidence survives a reindex and never reaches an unrelated index."""

import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

from reranker.core.documents import Hit, document_key, split_key
from reranker.core.errors import RerankerError
from reranker.core.events import digest
from reranker.core.settings import Settings
from reranker.engines.fields import stable_id

Aliases = Mapping[str, Sequence[str]]  # Each index's aliases, the most fitting name first.

REFRESH_SECONDS = 10.0
MAX_INDICES = 10_000  # Remembered at once. Callers of POST /_rerank may name any.

_BACKING_INDEX = re.compile(r"\.ds-(.+?)(?:-\d{4}\.\d\d\.\d\d)?-\d{6}")
_INDEX_NAME = re.compile(r'[^-_+\\/*?"<>|,#\sA-Z][^\\/*?"<>|,#\sA-Z]*')

log = logging.getLogger(__name__)


class Collections:
    """An index's collection is the first of these that there is:

    1. that of a pattern in the `collections` setting that fits its name, its data stream or one of its aliases;
    2. the default collection, if that is one of those names;
    3. its data stream, or an alias that points to it alone;
    4. its own name.
    """

    def __init__(self, settings: Settings, read_aliases: Callable[[], Aliases] | None = None) -> None:
        self._settings = settings
        self._read_aliases = read_aliases
        self._aliases: Aliases = {}
        self._indices_behind: Counter[str] = Counter()
        self._prefixes = self._no_prefixes()
        self._reading = threading.Lock()
        self._read_at = float("-inf")
        self._stale_at = float("inf")
        self._failing = False

    def keys(self, hits: Sequence[Hit]) -> list[str]:
        if time.monotonic() > self._stale_at:
            self._stale_at = time.monotonic() + REFRESH_SECONDS
            threading.Thread(target=self.refresh, name="aliases", daemon=True).start()
        try:
            return self._keys(hits, self._prefixes)
        except KeyError:
            return self._keys(hits, self._meet({hit.get("_index") for hit in hits}))

    def behind(self, target: str) -> set[str] | None:
        """The collections of the indices and aliases that a search names. None for a pattern or a name not met yet."""
        prefixes, found = self._prefixes, set()
        for name in target.split(","):
            if name in self._indices_behind:
                found |= {self._collection(index) for index, aliases in self._aliases.items() if name in aliases}
            elif name in prefixes:
                found.add(split_key(prefixes[name])[0])
            else:
                return None
        return found

    def indices(self, collection: str) -> list[str]:
        """Names and patterns that cover a collection, and perhaps more: check the keys of what they find."""
        patterns = [pattern for pattern, name in self._settings.collections.items() if name == collection]
        # Anyone who reports a visit can name a collection, so it is not taken for a pattern or for the journal.
        named = is_index_name(collection) and not collection.startswith(self._settings.journal_indices)
        return [*patterns, collection] if named or collection == self._settings.index else patterns

    def refresh(self) -> None:
        """Read the aliases again. If they cannot be read, those last seen stand."""
        asked_at = time.monotonic()
        with self._reading:
            if self._read_aliases is None or self._read_at > asked_at:
                return
            started_at = time.monotonic()
            try:
                aliases = self._read_aliases()
            except RerankerError as error:
                if not self._failing:
                    log.warning("Cannot read aliases, so new indices go by their own names. %s", error)
                self._failing, self._read_at = True, time.monotonic()  # Those in the queue need not try as well.
            else:
                self._failing, self._read_at = False, started_at
                self._aliases = aliases
                self._indices_behind = Counter(alias for names in aliases.values() for alias in names)
                self._prefixes = {index: self._prefix(index) for index in self._prefixes}
            self._stale_at = time.monotonic() + REFRESH_SECONDS

    def _keys(self, hits: Sequence[Hit], prefixes: Mapping[str | None, str]) -> list[str]:
        if id_field := self._settings.id_field:
            return [prefixes[hit.get("_index")] + stable_id(hit, id_field) for hit in hits]
        return [f"{prefixes[hit.get('_index')]}{hit['_id']}" for hit in hits]

    def _meet(self, indices: set[str | None]) -> dict[str | None, str]:
        """A new index is waited for, since it may have just taken over an alias; but not while look-ups fail."""
        if not self._failing:
            self.refresh()
        before = self._prefixes
        known = before if len(before) < MAX_INDICES else self._no_prefixes()
        prefixes = known | {index: self._prefix(index) for index in indices}
        if self._prefixes is before:  # Otherwise a refresh has just put newer answers there.
            self._prefixes = prefixes
        return prefixes

    def _no_prefixes(self) -> dict[str | None, str]:
        return {None: self._prefix(None)}

    def _prefix(self, index: str | None) -> str:
        return document_key(self._collection(index) if index else self._settings.index, "")

    def _collection(self, index: str) -> str:
        streams = _BACKING_INDEX.findall(index) if _BACKING_INDEX.fullmatch(index) else []
        aliases = self._aliases.get(index, ())
        names: list[str] = [index, *streams, *aliases]
        for pattern, collection in self._settings.collections.items():
            if any(fnmatchcase(name, pattern) for name in names):
                return collection
        if any(fnmatchcase(name, default) for name in names for default in self._settings.index.split(",")):
            return self._settings.index
        own: list[str] = [*streams, *(alias for alias in aliases if self._indices_behind[alias] == 1), index]
        # A caller of POST /_rerank may give any name, and the journal must be able to read its searches back.
        return own[0] if len(own[0]) <= 255 and "/" not in own[0] else digest(own[0].encode())


def is_index_name(name: str) -> bool:
    """Whether this can only mean one index or alias."""
    return _INDEX_NAME.fullmatch(name) is not None and name not in (".", "..")
