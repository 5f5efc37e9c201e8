"""The cache: a small byte store that is safe to lose."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol


class Cache(Protocol):
    """Loose values that change, and generations of records that never do.

    Every method is safe to call from several threads and processes, and raises `Unavailable` if the store fails.
    """

    def read(
        self, keys: Sequence[str], generation: str = "", records: Sequence[str] = ()
    ) -> tuple[list[bytes | None], list[bytes | None]]:
        """Values and a generation's records, in one round trip and within the cache timeout. None where absent."""

    def put(self, values: Mapping[str, bytes], seconds: float | None = None) -> None:
        """Set values, to expire after a time if one is given."""

    def swap(self, key: str, old: bytes | None, new: bytes, seconds: float | None = None) -> bool:
        """Set a value, unless it is no longer `old`. With `old` None this also serves as a lock that expires."""

    def delete(self, keys: Sequence[str]) -> None: ...

    def load(self, generation: str, batches: Iterable[Mapping[str, bytes]], size: int = 0) -> None:
        """Store a generation's records, of about `size` bytes in all.

        None can be read until all can, and a load that dies leaves nothing lasting.
        """

    def generations(self) -> list[str]:
        """The ids of those that are whole, in sorted order."""

    def unload(self, generation: str) -> None: ...

    def scrub(self) -> None:
        """Destroy what is left of values that were replaced or deleted, and of loads that died."""

    def close(self) -> None: ...
