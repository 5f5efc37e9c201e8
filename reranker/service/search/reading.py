"""What a request reads: the state, the person's activity and the generation's records, in one round trip."""

import threading
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.ranking.hot_records import BYTES_PER_SLOT, HotRecords
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.ranking.recent import NO_HISTORY, TrainedVisits, UserContext
from reranker.ranking.records import TRAINED_VISITS, RecordSet, unpacked
from reranker.service.feedback.activity import activity_key, decode_activity
from reranker.service.models.generations import LOADED, MODEL
from reranker.service.privacy.policy import Policy
from reranker.service.shared_state import STATE
from reranker.service.state import State, decode_state
from reranker.service.stores import Stores

HOT_BYTES = 64_000_000
HOT_USERS = 500

_trained_visits = msgspec.msgpack.Decoder(TrainedVisits)


class Generation:
    """A generation as one worker holds it: its ranker, and the records that have been asked for lately."""

    def __init__(self, stores: Stores, id: str | None, model: Model) -> None:
        self.id, self.ranker, self._cache = id, Ranker(model), stores.cache
        self._hot = HotRecords(HOT_BYTES)
        self._contexts: dict[tuple[str | None, bytes], UserContext] = {}

    def read(self, keys: Sequence[str]) -> list[bytes]:
        hot, records, _ = self._look_up(keys)
        if records is None:
            raise Unavailable("The generation is not in the cache.")
        return hot.read(keys)

    def gather(self, keys: Sequence[str], values: Sequence[str] = ()) -> tuple[RecordSet | None, list[bytes | None]]:
        """Read records and loose values. The records are None if the cache does not have this generation."""
        return self._look_up(keys, values)[1:]

    def _look_up(
        self, keys: Sequence[str], values: Sequence[str] = ()
    ) -> tuple[HotRecords, RecordSet | None, list[bytes | None]]:
        hot = self._hot
        while True:
            records, cold = hot.find(keys)
            wanted = [*cold, LOADED] if cold and self.id else []
            found, fetched = self._cache.read(values, self.id or "", wanted) if values or wanted else ([], [])
            if not cold:
                return hot, records, found
            if wanted and not fetched.pop():
                return hot, None, found
            if hot.add(cold, fetched or [None] * len(cold)):
                return hot, hot.find(keys)[0], found
            # Starting again costs less than tracking use: what is hot is soon back.
            needed = sum(map(len, filter(None, fetched))) + BYTES_PER_SLOT * len(cold)
            hot = self._hot = HotRecords(max(HOT_BYTES, 2 * needed))

    def context(self, user: str | None, activity: bytes) -> UserContext:
        """`user` is None for someone whose part in this generation must not be used."""
        if not (context := self._contexts.get((user, activity))):
            if len(self._contexts) >= HOT_USERS:
                self._contexts = {}
            trained = unpacked(self.read([TRAINED_VISITS + (user or "")])[0], _trained_visits) or TrainedVisits()
            context = UserContext(decode_activity(activity), trained, self.ranker.model.relevance)
            self._contexts[user, activity] = context
        return context


class View(msgspec.Struct, frozen=True):
    """All that one request reads from the stores."""

    state: State
    policy: Policy
    generation: Generation
    request: RankRequest
    context: UserContext
    keys: list[str]
    records: RecordSet
    values: list[bytes | None]  # Those that the caller asked for as well.

    @property
    def knows_nothing(self) -> bool:
        return not (self.generation.id or self.context.fresh or self.context.activity.profiles)

    def with_hits(self, request: RankRequest) -> "View | None":
        """This view from before the engine answered, with its hits' records. None if its generation has since gone."""
        records, _ = self.generation.gather(keys := [*self.keys, *request.docs])
        return records and replace(self, request=request, keys=keys, records=records)

    def features(self) -> Features:
        return Features(self.generation.ranker, self.request, self.generation.read, self.context, self.records)


class Reader:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._untrained = Generation(stores, None, Model(language=stores.settings.language))
        self._current: tuple[bytes | None, State, Generation] = b"", State(), self._untrained
        self._switching = threading.Lock()

    def view(self, request: RankRequest, synthetic: bool = False, values: Sequence[str] = ()) -> View:
        """Read what a request needs, with any further cache keys in `values`.

        Raises `Unavailable` if the cache is down or has lost the generation.
        """
        user = request.user or ""
        while True:
            stored, state, generation = self._current
            policy = self._stores.shared.policy(state) if stored else None
            # Until the next training, an erased person's old profile is still in the generation.
            private = policy is None or policy.opted_out(user)
            unknown = policy is None or private or (state.needs_purge and policy.erased(user))
            keys = generation.ranker.keys(request, anonymous=bool(unknown))
            ahead = TRAINED_VISITS + ("" if unknown else user)  # For the context, which would need a round trip.
            records, found = generation.gather([ahead, *keys], [STATE, activity_key(user, synthetic), *values])
            if policy and found[0] == stored:
                break
            self._follow(found[0])
        if records is None:
            raise Unavailable("The generation is not in the cache.")
        context = generation.context(None if unknown else user, found[1]) if found[1] and not private else NO_HISTORY
        records = RecordSet(records.entries, records.starts[1:])
        return View(state, policy, generation, request, context, keys, records, found[2:])

    @property
    def state(self) -> State:
        """The shared state, as the last request saw it."""
        return self._current[1]

    def _follow(self, stored: bytes | None) -> None:
        if not stored or decode_state(stored).journal != self._stores.journal.identity:
            self._stores.shared.sync_cache()
            return
        with self._switching:
            state, generation = decode_state(stored), self._current[2]
            if state.generation != generation.id:
                generation = self._open(state.generation) if state.generation else self._untrained
            self._current = stored, state, generation

    def _open(self, id: str) -> Generation:
        _, (model, loaded) = self._stores.cache.read([], id, [MODEL, LOADED])
        if not (model and loaded):
            raise Unavailable("The generation is not in the cache.")
        return Generation(self._stores, id, msgspec.msgpack.decode(model, type=Model))
