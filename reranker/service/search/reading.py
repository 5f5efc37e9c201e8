"""What a request reads: the state, the person's activity and the generation's records, in one round trip."""

import threading
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.ranking.recent import NO_HISTORY, TrainedVisits, UserContext
from reranker.ranking.records import ABSENT, TRAINED_VISITS, unpacked
from reranker.service.feedback.activity import activity_key, decode_activity
from reranker.service.models.generations import LOADED, MODEL
from reranker.service.privacy.policy import Policy
from reranker.service.shared_state import STATE
from reranker.service.state import State, decode_state
from reranker.service.stores import Stores

HOT_BYTES = 64_000_000
BYTES_PER_KEY = 180  # What Python adds to a record in a dict.
HOT_USERS = 500

_trained_visits = msgspec.msgpack.Decoder(TrainedVisits)


class Generation:
    """A generation as one worker holds it: its ranker, and the records that have been asked for lately."""

    def __init__(self, stores: Stores, id: str | None, model: Model) -> None:
        self.id, self.ranker, self._cache = id, Ranker(model), stores.cache
        self._hot: dict[str, bytes] = {}
        self._hot_bytes = 0
        self._contexts: dict[tuple[str, bytes, bool], UserContext] = {}

    def read(self, keys: Sequence[str]) -> list[bytes]:
        records = self.read_with([], keys)[1]
        if records is None:
            raise Unavailable("The generation is not in the cache.")
        return records

    def read_with(self, values: Sequence[str], keys: Sequence[str]) -> tuple[list[bytes | None], list[bytes] | None]:
        """Read loose values and records. The records are None if the cache does not have this generation."""
        records = list(map(self._hot.get, keys)) if self.id else [ABSENT] * len(keys)
        if all(records):
            return self._cache.read(values)[0] if values else [], records  # type: ignore[return-value]
        cold = [key for key, record in zip(keys, records, strict=True) if not record]
        found, fetched = self._cache.read(values, self.id or "", [*cold, LOADED])
        if not fetched.pop():
            return found, None
        fresh = {key: record or ABSENT for key, record in zip(cold, fetched, strict=True)}
        self._hot_bytes += sum(map(len, fresh.values())) + BYTES_PER_KEY * len(fresh)
        if self._hot_bytes > HOT_BYTES:  # Starting again costs less than tracking use: what is hot is soon back.
            self._hot, self._hot_bytes = {}, 0
        self._hot.update(fresh)
        return found, [record or fresh[key] for key, record in zip(keys, records, strict=True)]

    def context(self, user: str, activity: bytes, trained: bytes) -> UserContext:
        key = user, activity, trained is ABSENT
        if not (context := self._contexts.get(key)):
            if len(self._contexts) >= HOT_USERS:
                self._contexts = {}
            known = unpacked(trained, _trained_visits) or TrainedVisits()
            context = self._contexts[key] = UserContext(decode_activity(activity), known, self.ranker.model.relevance)
        return context


class View(msgspec.Struct, frozen=True):
    """All that one request reads from the stores."""

    state: State
    policy: Policy
    generation: Generation
    request: RankRequest
    context: UserContext
    records: list[bytes]
    values: list[bytes | None]  # Those that the caller asked for as well.

    @property
    def knows_nothing(self) -> bool:
        return not (self.generation.id or self.context.fresh or self.context.activity.profiles)

    def with_hits(self, request: RankRequest) -> "View | None":
        """This view from before the engine answered, with its hits' records. None if its generation has since gone."""
        records = self.generation.read_with([], request.docs)[1]
        return None if records is None else replace(self, request=request, records=self.records + records)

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
            keys.append(TRAINED_VISITS + ("" if unknown else user))
            found, records = generation.read_with([STATE, activity_key(user, synthetic), *values], keys)
            if policy and found[0] == stored:
                break
            self._follow(found[0])
        if records is None:
            raise Unavailable("The generation is not in the cache.")
        trained = records.pop()
        context = generation.context(user, found[1], trained) if found[1] and not private else NO_HISTORY
        return View(state, policy, generation, request, context, records, found[2:])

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
