"""Gives each hit its key without waiting. The aliases and the register that decide keys are read in the background."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from math import inf
from typing import Protocol

import msgspec
from msgspec.structs import replace

from reranker.core.documents import Hit, document_key, split_key
from reranker.core.errors import RerankerError
from reranker.core.settings import Settings
from reranker.core.waiting import about_to_wait
from reranker.engines.fields import stable_id
from reranker.engines.naming import Aliases, Naming, Register

REGISTER = "collections"  # Its name among the journal's values.
REFRESH_SECONDS = 10.0
MAX_INDICES = 10_000  # Remembered at once. Callers of POST /_rerank may name any.

ReadAliases = Callable[[bool], Aliases]  # Told whether to ask remote clusters as well.

log = logging.getLogger(__name__)


class Values(Protocol):
    """Where the register is kept: the journal's named values."""

    def get(self, name: str) -> bytes | None: ...

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool: ...


class Collections:
    """Keeps a `Naming` up to date. Without `values`, nothing is registered, and indices go by their present names."""

    def __init__(self, settings: Settings, values: Values | None, read_aliases: ReadAliases = lambda _: {}) -> None:
        self._settings, self._values, self._read_aliases = settings, values, read_aliases
        self._naming = Naming(settings, {}, Register())
        self._prefixes: dict[str | None, str] = {}  # How the keys start, for each index that hits have named.
        self._reading = threading.Lock()
        self._read_at = -inf
        self._stale_at = inf
        self._failing = False

    def naming(self) -> Naming:
        """Return the latest naming. Only the first call waits for a look-up."""
        if self._read_at == -inf:
            self.refresh()
        self._keep_fresh()
        return self._naming

    def keys(self, hits: Sequence[Hit]) -> list[str]:
        """Return each hit's key. The first hit of an index waits up to a second for aliases, but nothing fails."""
        try:
            keys = self._keys(hits, self._prefixes)
        except KeyError:
            keys = self._keys(hits, self._meet({hit.get("_index") for hit in hits}))
        self._keep_fresh()
        return keys

    def of_indices(self, indices: Collection[str]) -> dict[str, str]:
        """The collection of each index, as the keys of its hits would have it."""
        prefixes = self._meet({*indices})
        return {index: split_key(prefixes[index])[0] for index in indices}

    def behind(self, target: str) -> set[str] | None:
        """The collections that a search of `target` can reach. None for a pattern, or a name that is not known yet."""
        naming, prefixes, found = self._naming, self._prefixes, set()
        for name in target.split(","):
            if indices := naming.behind(name):
                found |= set(map(naming.of_index, indices))
            elif name in prefixes:
                found.add(split_key(prefixes[name])[0])
            else:
                return None
        return found

    def refresh(self, meeting: Collection[str | None] = ()) -> None:
        """Read the aliases and the register again. If they cannot be read, those last seen stand."""
        about_to_wait()
        asked_at = time.monotonic()
        with self._reading:
            if self._read_at > asked_at and (self._failing or not meeting):
                return
            met = sorted(filter(None, {*self._prefixes, *meeting}))
            started_at = time.monotonic()
            try:
                names = self._settings.index, *self._settings.collections, *self._naming.register.names, *met
                aliases = self._read_aliases(any(":" in name for name in names))
                self._naming = Naming(self._settings, aliases, self._naming.register)
                self._update(lambda naming: naming.registering(filter(naming.is_certain, met)))
            except RerankerError as error:
                if not self._failing:
                    log.warning("Cannot read aliases or collections, so new indices go by their own names. %s", error)
                self._failing, self._read_at = True, time.monotonic()  # Those in the queue need not try as well.
                if self._settings.journal == "local":  # The register knows most indices without the cluster.
                    with suppress(RerankerError):
                        self._update(lambda naming: naming.register)
            else:
                self._failing, self._read_at = False, started_at
            self._stale_at = time.monotonic() + REFRESH_SECONDS

    def settle(self, learned: Collection[str]) -> None:
        """Register the indices of the collections that have been learned from, and what unnamed events now mean."""

        def settled(naming: Naming) -> Register:
            met = sorted(index for index in self._prefixes if index and naming.of_index(index) in learned)
            register = naming.registering(met)
            if naming.default in register.names:
                return replace(register, unnamed=naming.unnamed)
            return replace(register, placeholders=sorted({*register.placeholders, naming.default}))

        with self._reading:
            self._update(settled)

    def move(self, old: str, new: str) -> None:
        """Count the evidence of one collection, and any index that it still has, as another's."""
        with self._reading:
            self._update(lambda naming: naming.register.moved(old, new))

    def _update(self, change: Callable[[Naming], Register]) -> None:
        """Change the stored register, trying again if another process changed it meanwhile."""
        naming = self._naming
        while self._values is not None:
            stored = self._values.get(REGISTER)
            naming = Naming(self._settings, naming.aliases, msgspec.json.decode(stored or b"{}", type=Register))
            if (register := change(naming)) == naming.register:
                break
            if self._values.swap(REGISTER, stored, msgspec.json.encode(register)):
                naming = Naming(self._settings, naming.aliases, register)
                break
        self._naming = naming
        self._prefixes = {index: self._prefix(index) for index in self._prefixes}

    def _keys(self, hits: Sequence[Hit], prefixes: dict[str | None, str]) -> list[str]:
        if self._settings.id_field:
            schema = self._naming.schema
            return [prefixes[hit.get("_index")] + stable_id(hit, schema(hit.get("_index"))["id"]) for hit in hits]
        return [f"{prefixes[hit.get('_index')]}{hit['_id']}" for hit in hits]

    def _keep_fresh(self) -> None:
        if time.monotonic() > self._stale_at:
            self._stale_at = time.monotonic() + REFRESH_SECONDS
            threading.Thread(target=self.refresh, name="aliases", daemon=True).start()

    def _meet(self, indices: set[str | None]) -> dict[str | None, str]:
        """Find the prefixes of indices. A new one may have just taken over an alias, so the aliases are read again."""
        if not self._failing and any(index and index not in self._prefixes for index in indices):
            self.refresh(indices)
        self.naming()
        before = self._prefixes
        prefixes = (before if len(before) < MAX_INDICES else {}) | {index: self._prefix(index) for index in indices}
        if self._prefixes is before:  # Otherwise a refresh has just put newer answers there.
            self._prefixes = prefixes
        return prefixes

    def _prefix(self, index: str | None) -> str:
        return document_key(self._naming.of_index(index), "")
