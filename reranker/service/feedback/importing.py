"""Bringing events into the journal in bulk, while live writes go on."""

from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

import msgspec

from reranker.core.batches import batched
from reranker.core.errors import Unavailable
from reranker.core.events import Consent, Erasure, Event, Feedback, Search, Visit, pseudonym
from reranker.core.files import make_private
from reranker.service.feedback.writer import Writer
from reranker.service.privacy.erasure import destroy
from reranker.service.stores import Stores

BATCH = 20_000  # A live write may have to wait for one batch.
CHUNK = 250  # Events that are put aside together: few enough to stay in the processor's cache.

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Feedback]).decode


def import_events(stores: Stores, events: Iterable[Event]) -> tuple[int, int]:
    """Store events from a file or another journal. Returns how many there were, and how many were new.

    All are read before any is stored, so a bad file changes nothing. An import that was cut short can be run again.
    """
    folder = stores.settings.data_dir
    make_private(folder)
    with TemporaryFile(dir=folder) as spool:
        choices, sizes, read = _spool(events, spool)
        writer = Writer(stores, restored={choice.user for choice in choices if isinstance(choice, Consent)})
        new = writer.write(choices)
        _apply_erasures(stores, {choice.pseudonym for choice in choices if isinstance(choice, Erasure)})
        spool.seek(0)
        for batch in batched(sizes, BATCH // CHUNK):
            new += writer.write(chain.from_iterable(_unpack(spool.read(size)) for size in batch))
        return read, new


def _spool(events: Iterable[Event], spool: IO[bytes]) -> tuple[list[Event], list[int], int]:
    """Put the feedback aside in chunks. Returns the other events, each chunk's size, and the count of all events."""
    choices: list[Event] = []
    sizes, read = [], 0
    for batch in batched(events, CHUNK):
        read += len(batch)
        feedback = [event for event in batch if isinstance(event, Search | Visit)]
        if len(feedback) < len(batch):
            choices += (event for event in batch if not isinstance(event, Search | Visit))
        try:
            sizes.append(spool.write(_pack(feedback)))
        except OSError as error:
            raise Unavailable(f"The data folder has no room for the import: {error.strerror}") from error
    return choices, sizes, read


def _apply_erasures(stores: Stores, pseudonyms: set[str]) -> None:
    """An erasure holds no name, so the journal is searched for its person. What they did afterwards stays."""
    policy = stores.shared.policy()

    def overdue() -> Iterator[str]:
        for event in stores.journal.events():
            if not isinstance(event, Consent | Erasure) and event.user and event.timestamp <= policy.erased(event.user):
                yield event.user

    if pseudonyms:
        destroy(stores, {user: policy.erased(user) for user in set(overdue()) if pseudonym(user) in pseudonyms})
