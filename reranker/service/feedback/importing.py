"""Stores events in bulk, without holding up live writes."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec.structs import replace

from reranker.core.batches import batched
from reranker.core.errors import Unavailable
from reranker.core.events import Consent, Erasure, Event, Feedback, Visit, digest, encode_event, pseudonym
from reranker.core.files import make_private
from reranker.service.feedback.writer import Writer
from reranker.service.privacy.erasure import destroy
from reranker.service.stores import Stores
from reranker.storage.journal import Journal

DAY = 86_400
BATCH = 20_000  # A live write may have to wait for one batch.
CHUNK = 50  # Events that are decoded together: few enough to stay in the processor's cache.

_NUMBERED = re.compile(r"\d+(#|$)")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Feedback]).decode


def import_events(stores: Stores, events: Iterable[Event]) -> tuple[int, int]:
    """Store events from a file or another journal. Returns how many there were, and how many were new.

    All are read before any is stored, so a bad file changes nothing. An import that was cut short can be run again.
    """
    folder = stores.settings.data_dir
    make_private(folder)
    with TemporaryFile(dir=folder) as spool:
        choices, sizes, read = _spool(_row_numbers_apart(events, stores.journal), spool)
        writer = Writer(stores, restored={choice.user for choice in choices if isinstance(choice, Consent)})
        new = writer.write(choices)
        if pseudonyms := {choice.pseudonym for choice in choices if isinstance(choice, Erasure)}:
            _apply_erasures(stores, pseudonyms)
        spool.seek(0)
        for batch in batched(sizes, BATCH // CHUNK):
            new += writer.write(chain.from_iterable(_unpack(spool.read(size)) for size in batch))
        return read, new


def _row_numbers_apart(events: Iterable[Event], journal: Journal) -> Iterator[Event]:
    """Rename a numbered visit if its number is already that of another, as when each month's file starts from 1."""
    known: dict[tuple[str | None, str | None], tuple[str, float]] | None = None
    for event in events:
        if isinstance(event, Visit) and event.id and event.id.isdecimal():
            if known is None and event.id in ("0", "1"):
                stored = (each for each in journal.events(kind=Visit) if isinstance(each, Visit))
                known = {
                    (old.user, old.id): (old.doc, old.timestamp) for old in stored if _NUMBERED.match(old.id or "")
                }
            if known is not None:
                doc, timestamp = known.setdefault((event.user, event.id), (event.doc, event.timestamp))
                is_other = doc != event.doc or (event.time and timestamp and abs(event.timestamp - timestamp) > DAY)
                renamed = f"{event.id[:20]}#{digest(encode_event([event.doc, event.time and event.time.date()]))}"
                if is_other or (event.user, renamed) in known:  # The other may have expired since.
                    event = replace(event, id=renamed)
        yield event


def _spool(events: Iterable[Event], spool: IO[bytes]) -> tuple[list[Event], list[int], int]:
    """Write the searches and visits to the spool. Returns the other events, each chunk's size, and the count of all."""
    choices: list[Event] = []
    sizes, read = [], 0
    for batch in batched(events, CHUNK):
        read += len(batch)
        feedback = [event for event in batch if isinstance(event, Feedback)]
        if len(feedback) < len(batch):
            choices += (event for event in batch if not isinstance(event, Feedback))
        try:
            sizes.append(spool.write(_pack(feedback)))
        except OSError as error:
            raise Unavailable(f"The data folder has no room for the import: {error.strerror}") from error
    return choices, sizes, read


def _apply_erasures(stores: Stores, pseudonyms: set[str]) -> None:
    """Erase the people that imported erasures stand for. An erasure holds no name, so the journal is searched."""
    policy, overdue = stores.shared.policy(), {}
    for event in stores.journal.events():
        if isinstance(event, Consent | Erasure) or not event.user:
            continue
        if event.timestamp <= (erased_at := policy.erased(event.user)) and pseudonym(event.user) in pseudonyms:
            overdue[event.user] = erased_at
    destroy(stores, overdue)
