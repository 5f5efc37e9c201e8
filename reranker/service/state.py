"""What every worker must agree on. The journal holds it, and each request reads a copy from the cache."""

from datetime import datetime
from typing import Literal
from zlib import crc32

import msgspec

Mode = Literal["off", "shadow", "on"]


class Rollback(msgspec.Struct, frozen=True):
    """The generation that an operator went back to, and the feedback that it had learned from."""

    generation: str
    newest_visit: datetime
    visits: int


class State(msgspec.Struct, frozen=True, kw_only=True):
    journal: str = ""  # Its identity.
    generation: str | None = None
    mode: Mode = "on"
    pilot: list[str] = []  # With `share`, who gets our order while the mode is on. The rest are in shadow.
    share: float = 1.0
    interleave: float | None = None  # The share of reranked searches to interleave. None leaves it to the setting.
    choices: int = 0  # Rises with each opt-out and erasure, which tells workers to read those again.
    erasures: int = 0  # Rises as an erasure begins and as it ends.
    purged: int = 0  # What `erasures` was when the serving generation's training began.
    rollback: Rollback | None = None  # It holds until the operator trains again.
    last_training: str = ""  # The id that the latest training to begin took for its generation.
    lost: bool = False  # The generation that was being served turned out damaged, or is another release's.
    requested: bool = False  # An operator has asked for a training.
    missed: bool = False  # Visits or profiles were stored that the cache could not be told of.

    def mode_for(self, user: str | None) -> Mode:
        """A person stays on their side of a share, and raising it only adds people."""
        if self.mode != "on" or self.share == 1 or user in self.pilot:
            return self.mode
        return "on" if user and crc32(user.encode()) < self.share * 2**32 else "shadow"

    def share_for(self, user: str | None) -> float | None:
        """The share, if it is chance that decides this person's side. Only such people can be compared fairly."""
        return self.share if self.mode == "on" and 0 < self.share < 1 and user and user not in self.pilot else None

    @property
    def needs_purge(self) -> bool:
        """Whether a generation still holds what an erased person did."""
        return self.generation is not None and self.purged < self.erasures

    @property
    def needs_training(self) -> bool:
        """Whether workers are to train without waiting for the operator."""
        return self.needs_purge or self.lost or self.requested


encode_state = msgspec.json.Encoder().encode
decode_state = msgspec.json.Decoder(State).decode
