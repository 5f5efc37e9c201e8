"""Generations: kept beside the journal, published whole, and rolled back."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from reranker.errors import Conflict, NotFound, Unavailable, Unusable
from reranker.report import Report
from reranker.service.site import Site
from reranker.service.state import State

# Raise this when a record, the model or the report changes shape. A generation can always be trained again from the
# journal, so one in another layout is not migrated but replaced.
LAYOUT = 2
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


def publish(site: Site, manifest: Manifest, records: Mapping[str, bytes]) -> State:
    """Store a generation and serve it, unless a training that began later has finished first."""
    site.journal.save_generation(manifest.id, _chunks(manifest, records))
    try:
        return _serve(site, manifest, even_if_older=False)
    except NotFound:  # Another training has tidied it away, as superseded or as outdated.
        state = site.state()
        _check_erasures(manifest, state)
        return state
    except Outdated:
        site.journal.delete_generation(manifest.id)
        with suppress(Unavailable):
            site.cache.unload(manifest.id)
        raise


def roll_back(site: Site, id: str | None = None) -> State:
    """Serve a kept generation: by default the one before the one now serving."""
    current = site.state().generation or ""
    if not (id := id or max((kept for kept in site.journal.generations() if kept < current), default=None)):
        raise NotFound("There is no earlier generation to roll back to.")
    return _serve(site, manifest_of(site, id), even_if_older=True)


def withdraw(site: Site, seen: State) -> State:
    """Serve no generation, since nothing is left to learn from, unless one has been published since `seen`."""

    def without(state: State) -> State:
        unchanged = state.generation == seen.generation
        return replace(state, generation=None, purged=seen.erasures, lost=False) if unchanged else state

    site.change(without)
    return _tidy(site)


def restore(site: Site, id: str) -> State:
    """Load the serving generation. If it is unusable, serve the newest good one before it, and ask for training."""
    try:
        load(site, id)
    except (Unusable, NotFound) as error:
        if site.state().generation == id:  # If not, a training has just replaced it.
            _replace(site, id, error)
    return _announce(site)


def manifest_of(site: Site, id: str) -> Manifest:
    first = next(site.journal.load_generation(id), b"")
    with suppress(msgspec.DecodeError):
        layout = msgspec.msgpack.decode(first, type=_Layout).layout
        if layout == LAYOUT:
            return msgspec.msgpack.decode(first, type=Manifest)
        if layout > LAYOUT:  # Were this replaced unasked, the two releases of a rolling upgrade would take turns.
            raise Conflict(f"Generation {id} was trained by a later release. Upgrade, or run `reranker train`.")
    raise Unusable(f"Generation {id} was trained by an earlier release.")


def manifests(site: Site) -> list[Manifest]:
    """Of the kept generations that this release can read, oldest first."""
    return _manifests(site, site.journal.generations())


def is_loaded(site: Site, id: str) -> bool:
    return site.cache.read([], id, [LOADED])[1] != [None]


def load(site: Site, id: str) -> None:
    """Copy a generation from the journal to the cache."""
    manifest_of(site, id)
    site.cache.load(id, map(_batch, islice(site.journal.load_generation(id), 1, None)))


def unload_deleted(site: Site, state: State) -> None:
    """The cache may have been down when they were deleted, and they may know of someone erased."""
    if others := set(site.cache.generations()) - {state.generation}:
        for id in others.difference(site.journal.generations()):
            site.cache.unload(id)


def _manifests(site: Site, ids: list[str]) -> list[Manifest]:
    found = []
    for id in ids:
        with suppress(Unusable, NotFound, Conflict):
            found.append(manifest_of(site, id))
    return found


def _replace(site: Site, id: str, fault: Exception) -> None:
    fallback, erasures = None, site.state().erasures
    for manifest in reversed(manifests(site)):
        if manifest.id < id and manifest.erasures >= erasures:
            with suppress(Unusable, NotFound):
                load(site, manifest.id)
                fallback = manifest.id
                break
    log.error("%s Serving %s until training replaces it.", fault, fallback or "no generation")
    site.change(lambda old: replace(old, generation=fallback, lost=True) if old.generation == id else old)
    site.journal.delete_generation(id)


def _check_erasures(manifest: Manifest, state: State) -> None:
    if manifest.erasures < state.erasures:
        raise Outdated(f"Generation {manifest.id} holds the history of someone who has since been erased.")


def _serve(site: Site, manifest: Manifest, even_if_older: bool) -> State:
    def switch(state: State) -> State:
        _check_erasures(manifest, state)
        if state.generation and state.generation > manifest.id and not (even_if_older or state.needs_purge):
            return state
        return replace(state, generation=manifest.id, purged=manifest.erasures, lost=False)

    _check_erasures(manifest, site.state())
    try:
        site.announce()  # Refuses a cache that belongs to another journal.
    except Unavailable as error:
        log.warning("%s Workers will load the generation when the cache is back.", error)
    else:
        load(site, manifest.id)
    site.change(switch)
    return _tidy(site)


def _tidy(site: Site) -> State:
    """Delete the generations past the number to keep, those that are unreadable, and any that knows of the erased."""
    ids, state = site.journal.generations(), site.state()
    clean = [manifest.id for manifest in _manifests(site, ids) if manifest.erasures >= state.erasures]
    later = [id for id in clean if id > (state.generation or "")]  # Being published, or rolled back from.
    for id in set(ids) - {*clean[-site.settings.generations_kept :], *later, state.generation}:
        site.journal.delete_generation(id)
    with suppress(Unavailable):
        state = _announce(site)
    return state


def _announce(site: Site) -> State:
    """A newer generation may be on its way in. If it is unloaded here all the same, upkeep loads it again."""
    state = site.announce()
    for id in site.cache.generations():
        if id != state.generation:
            site.cache.unload(id)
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
