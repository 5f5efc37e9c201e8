"""The records that a worker has used lately, kept in one array where kernels can read them in place.

A dict of bytes would cost a request several misses of the processor's cache for each hit, and then a copy of every
record. Here a kernel looks all the keys up at once, by their hashes. Those have 64 bits and a secret seed, so two
keys never share one in practice, and nobody can make them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel
from reranker.ranking.records import ABSENT, RecordSet
from reranker.ranking.vectors import ENTRY, Integers, Vector

SLOT = np.dtype([("hash", "<i8"), ("start", "<i4"), ("bytes", "<i4")])  # Vacant while `bytes` is 0.
BYTES_PER_SLOT = 256
WIDTH = ENTRY.itemsize
CACHE_LINE = 64 // WIDTH
Octets = NDArray[np.uint8]


class HotRecords:
    """Records are only ever added. A kernel keeps the GIL, so threads may share this without a lock."""

    def __init__(self, size: int) -> None:
        self._octets = np.empty(size // WIDTH * WIDTH, np.uint8)
        self._entries = np.frombuffer(self._octets.data.toreadonly(), ENTRY)
        self._slots = np.zeros(1 << (size // BYTES_PER_SLOT).bit_length(), SLOT)
        self._used = np.zeros(3, np.int64)  # Entries and slots, and a place for `_find` to write.

    def find(self, keys: Sequence[str]) -> tuple[RecordSet, list[str]]:
        """Return the keys' records, and the keys that are not here. The records are whole only if there are none."""
        starts, missing = _find(self._entries, self._slots, self._used, _hashes(keys))
        cold = [key for key, start in zip(keys, starts.tolist(), strict=True) if start < 0] if missing else []
        return RecordSet(self._entries, starts), cold

    def read(self, keys: Sequence[str]) -> list[bytes]:
        """Return copies of records that are here."""
        slots = self._slots[_places(self._slots, _hashes(keys))].tolist()
        return [self._octets.data[WIDTH * start : WIDTH * start + size].tobytes() for _, start, size in slots]

    def add(self, keys: Sequence[str], records: Sequence[bytes | None]) -> bool:
        """Add records, with None for those that do not exist. False if there is no room."""
        contents = [record or ABSENT for record in records]
        sizes, octets = np.array(list(map(len, contents))), np.frombuffer(b"".join(contents), np.uint8)
        return _add(self._octets, self._slots, self._used, _hashes(keys), sizes, octets)


def _hashes(keys: Sequence[str]) -> Integers:
    return np.fromiter(map(hash, keys), np.int64, len(keys))


@kernel
def _places(slots: NDArray[Any], hashes: Integers) -> Integers:
    """The slot where each hash is, or would go."""
    places, mask = np.empty(len(hashes), np.int64), len(slots) - 1
    for key in range(len(hashes)):
        place = hashes[key] & mask
        while slots[place].bytes and slots[place].hash != hashes[key]:
            place = (place + 1) & mask
        places[key] = place
    return places


@kernel
def _find(entries: Vector, slots: NDArray[Any], used: Integers, hashes: Integers) -> tuple[Integers, bool]:
    """Where each record starts, or -1, and whether any is missing.

    It also reads each record through. The processor fetches many lines at once here, and one at a time for a signal.
    """
    starts, missing, seen = _places(slots, hashes), False, 0
    for key in range(len(starts)):
        slot = slots[starts[key]]
        starts[key] = slot.start if slot.bytes else -1
        missing |= not slot.bytes
        for at in range(slot.start, slot.start + slot.bytes // WIDTH, CACHE_LINE):
            seen ^= entries[at].key
    used[2] = seen  # Or the compiler would leave the reading out.
    return starts, missing


@kernel
def _add(held: Octets, slots: NDArray[Any], used: Integers, hashes: Integers, sizes: Integers, octets: Octets) -> bool:
    if WIDTH * (used[0] + len(hashes)) + len(octets) > len(held) or 2 * (used[1] + len(hashes)) > len(slots):
        return False
    at = 0
    for key in range(len(hashes)):
        slot = slots[_places(slots, hashes[key : key + 1])[0]]
        if not slot.bytes:
            slot.hash, slot.start, slot.bytes = hashes[key], used[0], sizes[key]
            target, source = held[WIDTH * used[0] :], octets[at : at + sizes[key]]
            for place in range(len(source)):
                target[place] = source[place]
            used[0] += -(-sizes[key] // WIDTH)
            used[1] += 1
        at += sizes[key]
    return True
