"""Generations: kept beside the journal, published whole, and rolled back."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from reranker.core.errors import Conflict, NotFound, Unavailable, Unusable
from reranker.service.state import State
from reranker.service.stores import Stores
from reranker.training.report import Report

# Raise this when a record, the model or the report changes shape. A generation can always be trained again from the
# journal, so one in another layout is not migrated but replaced.
LAYOUT = 3
MODEL = "/model"
LOADED = f"/layout-{LAYOUT}"  # A record that every generation has, which tells a missing record from a lost cache.
CHUNK_BYTES = 2_000_000

log = logging.getLogger(__name__)
_batch = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """A generation's first chunk."""

    id: str
    layout: int = LAYOUT
    trained_at: datetime
    newest_visit: datetime
    erasures: int  # The state's count when its training began.
    report: Report


class Outdated(Conflict):
    """Someone was erased while the generation was being trained."""


class _Layout(msgspec.Struct):
    """What every release can read of a manifest."""

    layout: int


def new_id(started: datetime) -> str:
    """Ids sort by when their training read the journal."""
    return f"{started:%Y%m%d-%H%M%S-%f}"[:-3] + secrets.token_hex(1)


def publish(stores: Stores, manifest: Manifest, records: Mapping[str, bytes]) -> State:
    """Store a generation and serve it, unless a training that began later has finished first."""
    stores.journal.save_generation(manifest.id, _chunks(manifest, records))
    try:
        return _serve(stores, manifest, even_if_older=False)
    except NotFound:  # Another training has tidied it away, as superseded or as outdated.
        state = stores.shared.read()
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
    return _serve(stores, manifest_of(stores, id), even_if_older=True)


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
        layout = msgspec.msgpack.decode(first, type=_Layout).layout
        if layout == LAYOUT:
            return msgspec.msgpack.decode(first, type=Manifest)
        if layout > LAYOUT:  # Were this replaced unasked, the two releases of a rolling upgrade would take turns.
            raise Conflict(f"Generation {id} was trained by a later release. Upgrade, or run `reranker train`.")
    raise Unusable(f"Generation {id} was trained by an earlier release.")


def manifests(stores: Stores) -> list[Manifest]:
    """Of the kept generations that this release can read, oldest first."""
    return _manifests(stores, stores.journal.generations())


def is_loaded(stores: Stores, id: str) -> bool:
    return stores.cache.read([], id, [LOADED])[1] != [None]


def load(stores: Stores, id: str) -> None:
    """Copy a generation from the journal to the cache."""
    manifest_of(stores, id)
    stores.cache.load(id, map(_batch, islice(stores.journal.load_generation(id), 1, None)))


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


def _serve(stores: Stores, manifest: Manifest, even_if_older: bool) -> State:
    def switch(state: State) -> State:
        _check_erasures(manifest, state)
        if state.generation and state.generation > manifest.id and not (even_if_older or state.needs_purge):
            return state
        return replace(state, generation=manifest.id, purged=manifest.erasures, lost=False)

    _check_erasures(manifest, stores.shared.read())
    try:
        stores.shared.sync_cache()  # Refuses a cache that belongs to another journal.
    except Unavailable as error:
        log.warning("%s Workers will load the generation when the cache is back.", error)
    else:
        load(stores, manifest.id)
    stores.shared.update(switch)
    return _tidy(stores)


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


def _chunks(manifest: Manifest, records: Mapping[str, bytes]) -> Iterator[bytes]:
    yield msgspec.msgpack.encode(manifest)
    batch, size = {LOADED: b"yes"}, 0
    for key, record in records.items():
        batch[key] = record
        size += len(key) + len(record)
        if size >= CHUNK_BYTES:
            yield msgspec.msgpack.encode(batch)
            batch, size = {}, 0
    yield msgspec.msgpack.encode(batch)
