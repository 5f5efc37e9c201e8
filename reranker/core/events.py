"""What the journal keeps. An event has one form over HTTP, in files and in `export`."""

from collections.abc import Hashable
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

MAX_HITS = 10_000
MAX_QUERY_LENGTH = 4_096
MAX_GROUPS = 32

Name = Annotated[str, Meta(min_length=1, max_length=512)]
Collection = Annotated[str, Meta(min_length=1, max_length=255, pattern="^[^/]+$")]
Query = Annotated[str, Meta(max_length=MAX_QUERY_LENGTH)]
SearchId = Annotated[str, Meta(min_length=1, max_length=32_768)]  # Ours carry their query: see search_id.py.
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Score = Annotated[float, Meta(ge=-1e308, le=1e308)]
Share = Annotated[float, Meta(ge=0, le=1)]
Rating = Annotated[float, Meta(ge=1, le=10)]
# An id in the search's collection, or [collection, id]. As tuple[Name, Name] this union crashes msgspec 0.23.
Listed = Name | Annotated[tuple[Name, ...], Meta(min_length=2, max_length=2)]
Groups = Annotated[list[Name], Meta(max_length=MAX_GROUPS)]  # A person's departments, teams or roles.
Arm = Literal["reranked", "control", "interleaved"]
Team = Literal["engine", "reranker"]

AMOUNTS = (
    "dwell",
    "copies",
    "clicks",
    "mouse_moves",
    "scrolls",
    "page_keys",
    "arrow_keys",
    "scrollbar_clicks",
    "arrow_key_time",
    "scrollbar_time",
)
FLAGS = ("bookmarked", "saved", "printed")
VISIT_SIGNALS = AMOUNTS + FLAGS


class Entry(msgspec.Struct, tag_field="type", omit_defaults=True, kw_only=True, gc=False):
    time: datetime | None = None  # Filled in by `seal`, so never None on an event from the journal.

    @property
    def timestamp(self) -> float:
        return self.time.timestamp() if self.time else 0.0


class Search(Entry, tag="search", kw_only=True):
    id: SearchId | None = None
    user: Name | None = None
    groups: Groups = []
    client: Name | None = None  # A browser or session, which tells anonymous people apart.
    task: Name | None = None
    query: Query
    collection: Collection | None = None
    hits: Annotated[list[Listed], Meta(max_length=MAX_HITS)] = []  # The engine's candidates, in its order.
    scores: Annotated[list[Score | None], Meta(max_length=MAX_HITS)] = []
    shown: Annotated[list[Listed], Meta(max_length=MAX_HITS)] = []  # What the person saw, in order.
    teams: Annotated[list[Team], Meta(max_length=MAX_HITS)] = []  # Who picked each shown hit, when interleaved.
    generation: Name | None = None
    arm: Arm | None = None  # The order that the person was meant to get, if it was we who served the search.
    arm_share: Share | None = None  # If chance chose the arm, how likely the person was to get our order.
    self_reported: bool = False  # Made up by a browser, for all we know: neither we nor a back end logged it.
    synthetic: bool = False  # Load-test traffic: stored like any other, and never learned from.

    def __post_init__(self) -> None:
        if self.scores and len(self.scores) != len(self.hits):
            raise ValueError(f"`scores` has {len(self.scores)} entries but `hits` has {len(self.hits)}")


class Visit(Entry, tag="visit", kw_only=True):
    """One report of a person reading a document. A signal that is None was not measured, which is not zero."""

    id: Name | None = None
    search: SearchId | None = None
    user: Name | None = None
    groups: Groups = []
    client: Name | None = None
    task: Name | None = None
    query: Query | None = None
    doc: Name
    collection: Collection | None = None
    rating: Rating | None = None
    rated_at: datetime | None = None  # Where the rating came later than `time`.
    dwell: Amount | None = None
    copies: Amount | None = None
    clicks: Amount | None = None
    mouse_moves: Amount | None = None
    scrolls: Amount | None = None
    page_keys: Amount | None = None
    arrow_keys: Amount | None = None
    scrollbar_clicks: Amount | None = None
    arrow_key_time: Amount | None = None
    scrollbar_time: Amount | None = None
    bookmarked: bool | None = None
    saved: bool | None = None
    printed: bool | None = None
    self_reported: bool = False  # Sent by a browser, which can claim any visit.
    synthetic: bool = False


class TaskProfile(Entry, tag="profile", kw_only=True):
    """What a person says they are working on. The latest entry for a name stands."""

    user: Name
    name: Name
    description: Query = ""
    wanted: Annotated[dict[Name, Name | Score], Meta(max_length=50)] = {}  # Metadata field to wanted value.
    default: bool = False
    deleted: bool = False


class Consent(Entry, tag="consent", kw_only=True):
    """A person's choice about taking part. The latest entry stands."""

    user: Name
    opted_out: bool = False  # Nothing new is recorded, nothing is learned from them, and they are never named.
    volunteer: bool = False  # Willing to be named where only volunteers are.
    made_at: datetime | None = None  # Where `time` had to be later, to follow an entry that was dated ahead.


class Erasure(Entry, tag="erasure", kw_only=True):
    """Everything of one person up to `time` is gone, and may not come back."""

    pseudonym: Name  # See `pseudonym`: the journal must not go on naming someone it has erased.


Feedback = Search | Visit
Event = Search | Visit | TaskProfile | Consent | Erasure
# A search or visit as a journal holds it: keys for its search and its person, whether it is a visit, and its body.
StoredReport = tuple[Hashable, Hashable | None, bool, bytes]
AnyEvent = TypeVar("AnyEvent", bound=Event)

encode_event = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode


def digest(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


def pseudonym(user: str) -> str:
    return digest(b"user:" + user.encode())


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def time_after(*entries: Entry) -> datetime:
    """Date a choice that replaces others: now, or just after them if a fast clock dated one ahead."""
    return max([datetime.now(UTC), *(entry.time + timedelta(microseconds=1) for entry in entries if entry.time)])


def fingerprint_of(event: Feedback) -> str:
    """What tells a report from others. `client` and `groups` only describe it, so reading them adds no event."""
    return digest(encode_event(replace(event, client=None, groups=[])))


def seal(event: AnyEvent, now: datetime) -> tuple[str, AnyEvent, bytes]:
    """The event's fingerprint, the event with its time and id filled in, and the JSON of that.

    The fingerprint is taken first, so that a retry of an event without a time is seen to be the same event.
    """
    if event.time and event.time.tzinfo is not UTC:
        event = replace(event, time=in_utc(event.time))
    if isinstance(event, Visit) and event.rated_at:
        event = replace(event, rated_at=in_utc(event.rated_at))
    given = encode_event(event)
    is_described = isinstance(event, (Search, Visit)) and (event.client or event.groups)
    fingerprint, sealed = fingerprint_of(event) if is_described else digest(given), event  # type: ignore[arg-type]
    if event.time is None:
        sealed = replace(sealed, time=now)
    if isinstance(event, (Search, Visit)) and event.id is None:
        sealed = replace(sealed, id=fingerprint)
    return fingerprint, sealed, given if sealed is event else encode_event(sealed)
