"""How a generation lies in the cache: one record for each document, term, user, group and task.

A record is a few sparse vectors, its parts, behind a table of where each starts. Kernels read records
as they are stored, so nothing is decoded per hit. Terms, documents, people, tasks and topics are
numbered within their generation. A part that is looked up in has its keys in order.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple, TypeVar
from zlib import crc32

import msgspec
import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.vectors import ENTRY, VACANT, Integers, Vector

Number = TypeVar("Number", int, Integers)
Value = TypeVar("Value")
Read = Callable[[Sequence[str]], list[bytes]]  # Records by key, with ABSENT for those that don't exist.


class Doc(IntEnum):
    TITLE = auto()  # term: 1
    WORDS = auto()  # a Bloom filter of its weightiest terms
    CONTENT = auto()  # term: tf-idf weight, of a few terms, with unit length
    FIELDS = auto()  # facet: how far the document belongs to it
    TOTALS = auto()  # Total: amount, in that order
    PROFILE = auto()  # term: its weight in the document's fuzzy profile
    UTWI = auto()  # (term, task) cell: mean unified weight
    QUERY_TERMS = auto()  # term: weight, for one past query after another
    QUERY_USEFUL = auto()  # how many terms that query has: its useful visits
    QUERY_VISITS = auto()  # that query: its visits
    QUERY_EXPECTED = auto()  # for that query, the useful visits expected at the positions where it was shown
    TASKS = auto()  # task: useful visits
    TOPICS = auto()  # topic: useful visits
    NEIGHBOURS = auto()  # document: how often people read the two close together
    TASTE = auto()  # dense: see `training.taste`
    COVISITS = auto()  # dense: likewise
    SUBJECT = auto()  # its subject, if it has one: 1
    AUTHORS = auto()  # person: 1


class Total(IntEnum):
    LENGTH = 0  # The logarithm of the document's length, less the mean of that.
    USEFUL = auto()  # Visits, each times its relevance.
    EXPECTED = auto()  # As many as the positions where it was shown would bring an average document.
    APPEAL = auto()  # As a logarithm: see `training.appeal`.
    TEXT_APPEAL = auto()  # What its words foretell of that.
    LATELY = auto()  # Useful visits, each fading as its reader goes on to other documents.
    FIELDS = auto()  # Everyone's affinity for its facets.


class Term(IntEnum):
    IDF = auto()  # 0: among documents, 1: among queries
    TASKS = auto()  # task: the term's mean unified weight in it
    CELLS = auto()  # for each of those tasks, the number of the (term, task) cell: the task profile's weight
    TASK_SHARES = auto()  # task: its share of the term's visits


class User(IntEnum):
    PROFILE = auto()  # term: its weight in the person's fuzzy profile
    DOCS = auto()  # document: useful visits
    RATINGS = auto()  # document: the leaning of their latest rating
    FINDS = auto()  # `find_key` of a document and the query that led to it: useful visits
    SKIPPED = auto()  # document: the visits expected where it was shown to them
    CONTENT = auto()  # term: its weight in what they found useful
    FIELDS = auto()  # facet: affinity
    TASKS = auto()  # task: its share of the person's visits
    NEIGHBOURS = auto()  # These three are sums of the same parts of the documents that they read.
    TASTE = auto()
    COVISITS = auto()


class Group(IntEnum):
    DOCS = auto()  # document: its members' useful visits
    FIELDS = auto()  # facet: affinity
    TASTE = auto()  # dense: the mean of its members' tastes


class Task(IntEnum):
    FIELDS = auto()  # facet: affinity


class Topic(IntEnum):
    RATINGS = auto()  # document: rating, for one past search after another
    SEARCHES = auto()  # how many documents that search rated: 1


# A document's record is under its own key, which never starts with a slash.
TERM = "/term/"
USER = "/user/"
GROUP = "/group/"
TASK = "/task/"
TOPIC = "/topic/"
# These hold MessagePack, since Python reads them.
TRAINED_VISITS = "/trained-visits/"
USEFUL_DOCS = "/useful-docs/"
CLICKSTREAM = "/clickstream/"
RELATED = "/related/"
METADATA = "/metadata/"

# A generation stores this, so that one whose parts were laid out otherwise is never read.
SCHEMA = crc32(repr([list(parts.__members__) for parts in (Doc, Total, Term, User, Group, Task, Topic)]).encode())

# A record opens with its length and its own number. Then come the offsets at which its parts start and end.
OPENING = 2
ABSENT = np.array([(OPENING, 0), (VACANT, 0)], ENTRY).tobytes()


class RecordSet(NamedTuple):
    """Some records as kernels take them: an array that holds them, and where each starts in it."""

    entries: Vector
    starts: Integers


def joined(records: Sequence[bytes]) -> RecordSet:
    entries = np.frombuffer(b"".join(records), ENTRY)
    return RecordSet(entries, _starts(entries, len(records)))


@kernel
def _starts(entries: Vector, count: int) -> Integers:
    starts = np.zeros(count, np.int64)
    for place in range(1, count):
        starts[place] = starts[place - 1] + entries[starts[place - 1]].key
    return starts


@subroutine
def number(entries: Vector, start: int) -> int:
    """VACANT for an absent record."""
    key: int = entries[start + 1].key
    return key


@subroutine
def part(entries: Vector, start: int, which: IntEnum) -> Vector:
    """One of a record's vectors: empty if the record is absent."""
    first = last = start
    if entries[start].key > OPENING:
        first += entries[start + OPENING + which.value - 1].key
        last += entries[start + OPENING + which.value].key
    return entries[first:last]


@subroutine
def total_size(entries: Vector, starts: Integers, which: IntEnum) -> int:
    size = 0
    for start in starts:
        size += len(part(entries, start, which))
    return size


@subroutine
def find_key(doc: Number, query: Number) -> Number:
    """A hash, which need only tell one person's few hundred pairs apart."""
    return (doc * 1_000_003 + query) & 0x7FFFFFFF


def unpacked(record: bytes, decoder: "msgspec.msgpack.Decoder[Value]") -> Value | None:
    """The value in one of the records that hold MessagePack."""
    return None if record == ABSENT else decoder.decode(record)


_listings = msgspec.msgpack.Decoder(list[dict[str, float]])


def listing(record: bytes, which: int = 0) -> dict[str, float]:
    """Document keys with their weights, from a record of CLICKSTREAM, RELATED or USEFUL_DOCS."""
    return listings[which] if (listings := unpacked(record, _listings)) else {}
