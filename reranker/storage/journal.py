"""The journal: everything that must last."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from math import inf
from typing import Any, Protocol

from reranker.core.events import Consent, Erasure, Event, Feedback, StoredReport, TaskProfile


class Journal(Protocol):
    """An append-only set of sealed events, a few named values, and the trained generations.

    Reports are kept as they came: merging and joining them is left to `reranker.core.history`.
    Every method is safe to call from several threads and processes, and raises `Unavailable` if the store fails.
    """

    @property
    def identity(self) -> str:
        """Made at random when the journal is created, so that hosts can tell whether they share it."""

    def append(self, events: Iterable[Event]) -> int:
        """Seal and store events, and say how many had a new fingerprint.

        On return they survive a crash and every reader sees them. Other writers wait meanwhile, so a long stream
        should come in batches.
        """

    def events(
        self, since: datetime | None = None, kind: type[Event] | None = None, until: datetime | None = None
    ) -> Iterator[Event]:
        """Every event, or those of one kind, from a time on or before a time, in no particular order."""

    def reports(self, until: datetime | None = None) -> Iterator[StoredReport]:
        """The searches and visits before a time, in no particular order, for a reader that decodes them elsewhere."""

    @staticmethod
    def decode(body: bytes, /) -> Any:
        """The event in a report's body. Another process can call this without the journal."""

    def count(self, since: datetime, until: datetime) -> int:
        """How many events a period holds, without reading them. Erased ones may still be counted."""

    def of_user(
        self, user: str, kind: type[Event] | None = None, limit: int | None = None, since: float = -inf
    ) -> list[Event]:
        """The events that name a person, from a timestamp on, newest first."""

    def of_searches(self, ids: Collection[str]) -> list[Feedback]:
        """The reports of these searches, and of the visits that name them."""

    def choices(self) -> list[Consent | Erasure | TaskProfile]:
        """Every event that is not feedback. Quick, however much feedback there is."""

    def erase(self, user: str, until: float = inf, searches: Collection[str] = ()) -> int:
        """Destroy a person's searches, visits and profiles up to a timestamp.

        With them go the events without a user that belong to those searches, or to `searches`.
        The fingerprints stay, so that appending the same events again stores nothing.
        """

    def erase_profiles(self, user: str, entries: Collection[TaskProfile]) -> None:
        """Destroy these entries of a person's task profiles. Their fingerprints stay too."""

    def expire(self, before: datetime) -> int:
        """Destroy searches and visits older than a time."""

    def get(self, name: str) -> bytes | None: ...

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """Set a small value, unless it is no longer `old`."""

    def save_generation(self, id: str, chunks: Iterable[bytes]) -> None:
        """Store a generation's chunks, of a few megabytes each. It is listed only once it is whole."""

    def load_generation(self, id: str) -> Iterator[bytes]:
        """The chunks in order, read lazily. Raises `NotFound`, or `Unusable` if one is damaged or missing."""

    def generations(self) -> list[str]:
        """Ids in sorted order."""

    def delete_generation(self, id: str) -> None: ...

    def scrub(self) -> None:
        """Destroy what is left of generations whose save died."""

    def close(self) -> None: ...
