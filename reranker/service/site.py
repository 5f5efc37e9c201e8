"""One installation: its settings, its three stores, and the state that its workers share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from reranker.engines import open_engine
from reranker.engines.engine import Engine
from reranker.errors import Conflict, Unavailable
from reranker.events import TaskProfile, Visit
from reranker.service import activity
from reranker.service.policy import Policy
from reranker.service.state import State, decode_state, encode_state
from reranker.settings import Settings
from reranker.storage import open_cache, open_journal

STATE = "state"  # Its name in the journal, and its key in the cache.


class Site:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.journal = open_journal(settings)
        self.cache = open_cache(settings)
        self._policy: tuple[int, Policy] | None = None
        self._choices = 0  # As the journal last gave it.

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.settings)

    def state(self) -> State:
        state = self._decoded(self.journal.get(STATE))
        self._choices = state.choices
        return state

    def change(self, change: Callable[[State], State]) -> State:
        """Change the state in the journal. Workers follow at once after `announce`, and otherwise within seconds."""
        while True:
            old = self.journal.get(STATE)
            state = change(self._decoded(old))
            if encode_state(state) == old or self.journal.swap(STATE, old, encode_state(state)):
                self._choices = state.choices
                return state

    def tell(self, change: Callable[[State], State]) -> State:
        """Change the state and announce it. If the cache is down, workers announce it when that is back."""
        state = self.change(change)
        with suppress(Unavailable):
            self.announce()
        return state

    def announce(self) -> State:
        """Bring the cache's copy of the state up to date. The cache is read first, so an older state never wins."""
        while True:
            (cached,), _ = self.cache.read([STATE])
            state, known = self.state(), decode_state(cached) if cached else None
            if known and self.settings.redis_url and known.journal != state.journal:
                raise Conflict(
                    f"Redis holds another journal's installation under the prefix {self.settings.redis_prefix!r}. "
                    "Hosts that share a cache must share a journal: set RERANKER_JOURNAL=cluster on all of them. "
                    "For a separate installation, set RERANKER_REDIS_PREFIX. If the other journal is gone for good, "
                    "delete the keys under that prefix."
                )
            if not known or known.erasures != state.erasures:
                activity.drop_erased(self.cache, self._policy_at(state))
            if cached == encode_state(state) or self.cache.swap(STATE, cached, encode_state(state)):
                return state

    def policy(self, state: State | None = None) -> Policy:
        """That of a state, or the latest. A state that lacks someone's choice shows that the cache is behind."""
        if state and state.choices < self._choices:
            state = self.announce()
        return self._policy_at(state or self.state())

    def remember(self, policy: Policy, stored: Sequence[Visit | TaskProfile]) -> None:
        """Let stored events act at once, or if the cache is down, as soon as it is back."""
        try:
            activity.remember(self.cache, policy, stored)
        except Unavailable:
            if not all(isinstance(event, Visit) and event.synthetic for event in stored):
                self.change(lambda state: replace(state, missed=True))

    def close(self) -> None:
        self.journal.close()
        self.cache.close()
        if "engine" in vars(self):
            self.engine.close()

    def _policy_at(self, state: State) -> Policy:
        known = self._policy
        if known is None or known[0] != state.choices:
            known = self._policy = state.choices, Policy(self.settings, self.journal.choices())
        return known[1]

    def _decoded(self, stored: bytes | None) -> State:
        return replace(decode_state(stored) if stored else State(), journal=self.journal.identity)
