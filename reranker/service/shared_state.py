"""Keeping workers agreed on the state: the journal has the true copy, and the cache the one that requests read."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from reranker.core.errors import Conflict, Unavailable
from reranker.core.search_id import SearchIds
from reranker.core.settings import Settings
from reranker.engines.naming import Naming
from reranker.service.feedback import activity
from reranker.service.privacy.policy import Policy
from reranker.service.state import State, decode_state, encode_state
from reranker.storage.cache import Cache
from reranker.storage.journal import Journal

STATE = "state"  # Its name in the journal, and its key in the cache.
SEARCH_ID_KEYS = "search id key"


class SharedState:
    def __init__(self, settings: Settings, journal: Journal, cache: Cache, naming: Callable[[], Naming]) -> None:
        self._settings, self._journal, self._cache, self._naming = settings, journal, cache, naming
        self._policy: tuple[int, Policy] | None = None
        self.search_ids = SearchIds()
        self._choices = 0  # As the journal last gave it.

    def read(self) -> State:
        state = self._decoded(self._journal.get(STATE))
        self._choices = state.choices
        return state

    def update(self, change: Callable[[State], State]) -> State:
        """Change the state in the journal. Workers follow at once after `sync_cache`, and otherwise within seconds."""
        while True:
            old = self._journal.get(STATE)
            state = change(self._decoded(old))
            if encode_state(state) == old or self._journal.swap(STATE, old, encode_state(state)):
                self._choices = state.choices
                return state

    def broadcast(self, change: Callable[[State], State]) -> State:
        """Change the state and announce it. If the cache is down, workers announce it when that is back."""
        state = self.update(change)
        with suppress(Unavailable):
            self.sync_cache()
        return state

    def sync_cache(self) -> State:
        """Bring the cache's copy of the state up to date. The cache is read first, so an older state never wins."""
        while True:
            (cached,), _ = self._cache.read([STATE])
            state, known = self.read(), decode_state(cached) if cached else None
            if known and self._settings.redis_url and known.journal != state.journal:
                raise Conflict(
                    f"Redis holds another journal's installation under the prefix {self._settings.redis_prefix!r}. "
                    "Hosts that share a cache must share a journal: set RERANKER_JOURNAL=cluster on all of them. "
                    "For a separate installation, set RERANKER_REDIS_PREFIX. If the other journal is gone for good, "
                    "delete the keys under that prefix."
                )
            if not known or known.erasures != state.erasures:
                activity.drop_erased(self._cache, self._policy_at(state))
                self._cache.scrub()
            if cached == encode_state(state) or self._cache.swap(STATE, cached, encode_state(state)):
                return state

    def policy(self, state: State | None = None) -> Policy:
        """Return a state's policy, or the latest. A state that lacks a choice shows that the cache is behind."""
        if state and state.choices < self._choices:
            state = self.sync_cache()
        return self._policy_at(state or self.read())

    def sync_search_ids(self) -> None:
        """Agree with the journal on the keys of search ids, so that every worker can read every other's."""
        while True:
            stored = self._journal.get(SEARCH_ID_KEYS)
            wanted = self.search_ids.wanted_keys(stored or b"")
            if wanted == stored or self._journal.swap(SEARCH_ID_KEYS, stored, wanted):
                return self.search_ids.share(wanted)

    def _policy_at(self, state: State) -> Policy:
        known = self._policy
        if known is None or known[0] != state.choices:
            known = self._policy = state.choices, Policy(self._settings, self._journal.choices(), self._naming)
        return known[1]

    def _decoded(self, stored: bytes | None) -> State:
        return replace(decode_state(stored) if stored else State(), journal=self._journal.identity)
