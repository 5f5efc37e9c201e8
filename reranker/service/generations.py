"""Generations: kept beside the journal, published whole, and rolled back."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from reranker.errors import Conflict, NotFound, RerankerError, Unavailable
from reranker.report import Report
from reranker.service.site import Site
from reranker.service.state import State

# Raise this when a record, the model or the report changes shape. A generation can always be trained again from the
# journal, so one in another layout is not migrated but replaced.
LAYOUT = 1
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
    erasures: int  # How many there had been when its training began.
    report: Report


class Outdated(Conflict):
    """Someone was erased while the generation was being trained."""


class Unusable(Unavailable):
    """A generation is damaged, or was trained by a release with another layout."""


def new_id(started: datetime) -> str:
    """Ids sort by when their training read the journal."""
    return f"{started:%Y%m%d-%H%M%S-%f}"[:-3] + secrets.token_hex(1)


def publish(site: Site, manifest: Manifest, records: Mapping[str, bytes]) -> State:
    """Store a generation and serve it, unless a training that began later has finished first."""
    site.journal.save_generation(manifest.id, _chunks(manifest, records))
    try:
        return _serve(site, manifest, even_if_older=False)
    except Outdated:
        site.journal.delete_generation(manifest.id)
        site.cache.unload(manifest.id)
        raise


def roll_back(site: Site, id: str | None = None) -> State:
    """Serve a kept generation: by default the one before the one now serving."""
    current = site.state().generation or ""
    if not (id := id or max((kept for kept in site.journal.generations() if kept < current), default=None)):
        raise NotFound("There is no earlier generation to roll back to.")
    return _serve(site, manifest_of(site, id), even_if_older=True)


def withdraw(site: Site, erasures: int) -> State:
    """Serve no generation, for when nothing is left to train on after an erasure."""
    site.change(lambda state: replace(state, generation=None, purged=erasures) if state.purged < erasures else state)
    return _tidy(site)


def manifest_of(site: Site, id: str) -> Manifest:
    try:
        manifest = msgspec.msgpack.decode(next(site.journal.load_generation(id)), type=Manifest)
    except msgspec.DecodeError as error:
        raise Unusable(f"Generation {id} cannot be read by this release. Run `reranker train`.") from error
    if manifest.layout != LAYOUT:
        raise Unusable(f"Generation {id} was trained by another release. Run `reranker train`.")
    return manifest


def manifests(site: Site) -> list[Manifest]:
    """Of the kept generations that can be read, oldest first."""
    found = []
    for id in site.journal.generations():
        try:
            found.append(manifest_of(site, id))
        except RerankerError as error:
            log.warning("%s", error)
    return found


def is_loaded(site: Site, id: str) -> bool:
    return site.cache.read([], id, [LOADED])[1] != [None]


def load(site: Site, id: str) -> None:
    """Copy a generation from the journal to the cache."""
    manifest_of(site, id)
    site.cache.load(id, map(_batch, islice(site.journal.load_generation(id), 1, None)))


def _serve(site: Site, manifest: Manifest, even_if_older: bool) -> State:
    def switch(state: State) -> State:
        if manifest.erasures < state.erasures:
            raise Outdated(f"Generation {manifest.id} holds the history of someone who has since been erased.")
        if state.generation and state.generation > manifest.id and not (even_if_older or state.needs_purge):
            return state
        return replace(state, generation=manifest.id, purged=manifest.erasures)

    try:
        site.announce()  # Refuses a cache that belongs to another journal.
        reachable = True
    except Unavailable as error:
        log.warning("%s Workers will load the generation when the cache is back.", error)
        reachable = False
    if reachable:
        load(site, manifest.id)
    site.change(switch)
    return _tidy(site)


def _tidy(site: Site) -> State:
    """Delete the generations past the number to keep, and any that knows of an erased person."""
    state = site.state()
    clean = [manifest.id for manifest in manifests(site) if manifest.erasures >= state.erasures]
    stale = set(site.journal.generations()) - {*clean[-site.settings.generations_kept :], state.generation}
    for id in stale:
        if not state.generation or id < state.generation or id not in clean:
            site.journal.delete_generation(id)
    with suppress(Unavailable):
        state = site.announce()
        unload_others(site, state)
    return state


def unload_others(site: Site, state: State) -> None:
    """A newer generation may be on its way in. If it is unloaded here all the same, upkeep loads it again."""
    for id in site.cache.generations():
        if id != state.generation:
            site.cache.unload(id)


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
