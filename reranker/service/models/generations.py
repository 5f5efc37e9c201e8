"""Generations: kept beside the journal, published whole, and rolled back."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec
from msgspec.structs import replace

from reranker.core.errors import Conflict, NotFound, Unavailable, Unusable
from reranker.ranking.records import SCHEMA
from reranker.service.state import Rollback, State
from reranker.service.stores import Stores
from reranker.training.report import Report

# Raise this when the model or the report changes shape. A generation can always be trained again from the
# journal, so one in another layout is not migrated but replaced.
LAYOUT = 5
MODEL = "/model"
LOADED = f"/layout-{LAYOUT}-{SCHEMA}"  # Every generation has this record, which tells a missing one from a lost cache.
CHUNK_BYTES = 2_000_000
ID_FORMAT = "%Y%m%d-%H%M%S-%f"  # Cut to milliseconds, and followed by two random characters.

log = logging.getLogger(__name__)
_batch = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """A generation's first chunk."""

    id: str
    layout: int = LAYOUT
    schema: int = SCHEMA
    trained_at: datetime
    newest_visit: datetime
    erasures: int  # The state's count when its training began.
    held_back: bool = False  # It learned only from the feedback up to a rollback.
    report: Report


class Outdated(Conflict):
    """Someone was erased while the generation was being trained."""


class _Layout(msgspec.Struct):
    """What every release can read of a manifest."""

    layout: int
    schema: int = 0


def begin(stores: Stores) -> tuple[str, State]:
    """Take the id for a training that is about to read the journal, with the state that it starts from.

    Ids sort by when their training began. Each is later than the last, even if that one came from a fast clock.
    """
    kept = stores.journal.generations()

    def take_id(state: State) -> State:
        started = datetime.now(UTC).replace(tzinfo=None)
        if last := max([state.last_training, *kept]):
            started = max(started, datetime.strptime(last[:-2], ID_FORMAT) + timedelta(milliseconds=1))
        return replace(state, last_training=started.strftime(ID_FORMAT)[:-3] + secrets.token_hex(1))

    state = stores.shared.update(take_id)
    return state.last_training, state


def publish(
    stores: Stores,
    manifest: Manifest,
    people: Sequence[str],
    records: Iterable[tuple[str, bytes]],
    insist: bool = False,
) -> State:
    """Store a generation and serve it, unless a training that began later has finished first.

    Raises `Outdated` if someone was erased meanwhile. With `insist` it is served even so, with that person hidden.
    """
    stores.journal.save_generation(manifest.id, _chunks(manifest, people, records))
    try:
        return _serve(stores, manifest, insist=insist)
    except NotFound:  # Another training has tidied it away, as superseded or as outdated.
        state = stores.shared.read()
        if not insist:
            _check_erasures(manifest, state)
        return state
    except Outdated:
        stores.journal.delete_generation(manifest.id)
        with suppress(Unavailable):
            stores.cache.unload(manifest.id)
        raise


def roll_back(stores: Stores, id: str | None = None) -> State:
    """Serve a kept generation: by default the one before the one now serving."""
    current = stores.shared.read().generation or ""
    if not (id := id or max((kept for kept in stores.journal.generations() if kept < current), default=None)):
        raise NotFound("There is no earlier generation to roll back to.")
    manifest = manifest_of(stores, id)
    _check_erasures(manifest, stores.shared.read())
    _load_if_possible(stores, id)
    is_newest = id == max(stores.journal.generations()) and id != current
    rollback = None if is_newest else Rollback(id, manifest.newest_visit, manifest.report.visits)

    def switch(state: State) -> State:
        _check_erasures(manifest, state)
        return replace(_serving(state, manifest), rollback=rollback)

    stores.shared.update(switch)
    return _tidy(stores)


def rollback_notice(state: State) -> str | None:
    """Tell an operator what has become of their rollback, if there is one."""
    if not (rollback := state.rollback):
        return None
    if state.generation == rollback.generation:
        status = f"You rolled back to generation {rollback.generation}."
    elif state.generation:
        status = (
            f"Generation {rollback.generation}, which you rolled back to, had to be rebuilt, as after an erasure. "
            f"It was rebuilt from the same feedback, up to {rollback.newest_visit:%Y-%m-%d %H:%M} UTC."
        )
    else:
        status = (
            f"Generation {rollback.generation}, which you rolled back to, had to be deleted, as after an erasure. "
            "The feedback that it had learned from cannot be told apart, so no generation is served."
        )
    return f"{status} Nothing newer is learned until the next `reranker train`."


def withdraw(stores: Stores, seen: State) -> State:
    """Serve no generation, since nothing is left to learn from, unless one has been published since `seen`."""

    def without(state: State) -> State:
        unchanged = state.generation == seen.generation
        return replace(state, generation=None, purged=seen.erasures, lost=False) if unchanged else state

    stores.shared.update(without)
    return _tidy(stores)


def restore(stores: Stores, id: str) -> State:
    """Load the serving generation. If it is unusable, serve the newest good one before it, and ask for training."""
    try:
        load(stores, id)
    except (Unusable, NotFound) as error:
        if stores.shared.read().generation == id:  # If not, a training has just replaced it.
            _replace(stores, id, error)
    return _announce(stores)


def manifest_of(stores: Stores, id: str) -> Manifest:
    first = next(stores.journal.load_generation(id), b"")
    with suppress(msgspec.DecodeError):
        layout, schema = msgspec.structs.astuple(msgspec.msgpack.decode(first, type=_Layout))
        if (layout, schema) == (LAYOUT, SCHEMA):
            return msgspec.msgpack.decode(first, type=Manifest)
        if layout > LAYOUT:  # Were this replaced unasked, the two releases of a rolling upgrade would take turns.
            raise Conflict(f"Generation {id} was trained by a later release. Upgrade, or run `reranker train`.")
    raise Unusable(f"Generation {id} was trained by an earlier release.")


def manifests(stores: Stores) -> list[Manifest]:
    """Of the kept generations that this release can read, oldest first."""
    return _manifests(stores, stores.journal.generations())


def people_of(stores: Stores, id: str) -> set[str] | None:
    """Return the names that a generation holds, or None if it cannot be read."""
    try:
        manifest_of(stores, id)
        return msgspec.msgpack.decode(next(islice(stores.journal.load_generation(id), 1, None)), type=set[str])
    except (Unusable, NotFound, Conflict):
        return None


def may_know(stores: Stores, users: Iterable[str]) -> bool:
    """Whether any kept generation may hold something of these people."""
    held = (people_of(stores, id) for id in stores.journal.generations())
    return any(people is None or not people.isdisjoint(users) for people in held)


def discard_unserved(stores: Stores) -> None:
    """After an erasure, destroy what no training will come to replace: dead drafts, and generations if none serves."""
    stores.journal.scrub()
    if not stores.shared.read().generation:
        _tidy(stores)


def is_loaded(stores: Stores, id: str) -> bool:
    return id in stores.cache.generations() and stores.cache.read([], id, [LOADED])[1] != [None]


def load(stores: Stores, id: str) -> None:
    """Copy a generation from the journal to the cache."""
    manifest_of(stores, id)
    size = sum(map(len, stores.journal.load_generation(id)))
    stores.cache.load(id, map(_batch, islice(stores.journal.load_generation(id), 2, None)), size)


def unload_deleted(stores: Stores, state: State) -> None:
    """The cache may have been down when they were deleted, and they may know of someone erased."""
    if others := set(stores.cache.generations()) - {state.generation}:
        for id in others.difference(stores.journal.generations()):
            stores.cache.unload(id)


def _manifests(stores: Stores, ids: list[str]) -> list[Manifest]:
    found = []
    for id in ids:
        with suppress(Unusable, NotFound, Conflict):
            found.append(manifest_of(stores, id))
    return found


def _replace(stores: Stores, id: str, fault: Exception) -> None:
    fallback, erasures = None, stores.shared.read().erasures
    for manifest in reversed(manifests(stores)):
        if manifest.id < id and manifest.erasures >= erasures:
            with suppress(Unusable, NotFound):
                load(stores, manifest.id)
                fallback = manifest.id
                break
    log.error("%s Serving %s until training replaces it.", fault, fallback or "no generation")
    stores.shared.update(lambda old: replace(old, generation=fallback, lost=True) if old.generation == id else old)
    stores.journal.delete_generation(id)


def _check_erasures(manifest: Manifest, state: State) -> None:
    if manifest.erasures < state.erasures:
        raise Outdated(f"Generation {manifest.id} holds the history of someone who has since been erased.")


def _serve(stores: Stores, manifest: Manifest, insist: bool) -> State:
    def check(state: State) -> None:
        if not insist:
            _check_erasures(manifest, state)

    def switch(state: State) -> State:
        check(state)
        superseded = state.generation and state.generation > manifest.id and state.purged >= manifest.erasures
        return state if superseded else _serving(state, manifest)

    check(stores.shared.read())
    _load_if_possible(stores, manifest.id)
    stores.shared.update(switch)
    return _tidy(stores)


def _serving(state: State, manifest: Manifest) -> State:
    """A generation that learned from all the feedback ends a rollback."""
    rollback = state.rollback if manifest.held_back else None
    return replace(state, generation=manifest.id, purged=manifest.erasures, lost=False, rollback=rollback)


def _load_if_possible(stores: Stores, id: str) -> None:
    try:
        stores.shared.sync_cache()  # Refuses a cache that belongs to another journal.
    except Unavailable as error:
        log.warning("%s Workers will load the generation when the cache is back.", error)
    else:
        load(stores, id)


def _tidy(stores: Stores) -> State:
    """Delete the generations past the number to keep, those that are unreadable, and any that knows of the erased."""
    ids, state = stores.journal.generations(), stores.shared.read()
    clean = [manifest.id for manifest in _manifests(stores, ids) if manifest.erasures >= state.erasures]
    later = [id for id in clean if id > (state.generation or "")]  # Being published, or rolled back from.
    for id in set(ids) - {*clean[-stores.settings.generations_kept :], *later, state.generation}:
        stores.journal.delete_generation(id)
    with suppress(Unavailable):
        state = _announce(stores)
    return state


def _announce(stores: Stores) -> State:
    """A newer generation may be on its way in. If it is unloaded here all the same, upkeep loads it again."""
    state = stores.shared.sync_cache()
    for id in stores.cache.generations():
        if id != state.generation:
            stores.cache.unload(id)
    return state


def _chunks(manifest: Manifest, people: Sequence[str], records: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    yield msgspec.msgpack.encode(manifest)
    yield msgspec.msgpack.encode(people)
    batch, size = {LOADED: b"yes"}, 0
    for key, record in records:
        batch[key] = record
        size += len(key) + len(record)
        if size >= CHUNK_BYTES:
            yield msgspec.msgpack.encode(batch)
            batch, size = {}, 0
    yield msgspec.msgpack.encode(batch)
