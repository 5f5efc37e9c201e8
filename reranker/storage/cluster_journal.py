"""The journal as a hidden index in the cluster, for several hosts to share.

An event is a document under its fingerprint. A generation is a run of chunk documents, and a manifest written last.
"""

import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from math import inf
from typing import Any
from zlib import crc32

from reranker.cluster.connection import Connection
from reranker.core.batches import batched
from reranker.core.errors import NotFound, Unusable
from reranker.core.events import (
    Consent,
    Erasure,
    Event,
    Feedback,
    Search,
    StoredReport,
    TaskProfile,
    Visit,
    decode_event,
    digest,
    in_utc,
    pseudonym,
    seal,
)
from reranker.storage.cluster_index import Action, JournalIndex, Json
from reranker.storage.journal_format import KINDS, user_and_search

BATCH = 1_000  # Documents in a bulk request, and terms in a query.
ABANDONED_AFTER = 86_400.0  # Seconds after which chunks without a manifest are taken to be from a save that died.


class ClusterJournal:
    def __init__(self, connection: Connection, *names: str) -> None:
        self._connection = connection
        self._index = JournalIndex(connection, names)

    @property
    def identity(self) -> str:
        return self._index.identity()

    def append(self, events: Iterable[Event]) -> int:
        now = datetime.now(UTC)
        return self._write(_creation(*seal(event, now)) for event in events)

    def events(
        self, since: datetime | None = None, kind: type[Event] | None = None, until: datetime | None = None
    ) -> Iterator[Event]:
        kinds = _of_kind(kind) if kind else _of_kind(*KINDS)
        return self._events([kinds, *_between(since, until)])

    def reports(self, until: datetime | None = None) -> Iterator[StoredReport]:
        for hit in self._index.search([_of_kind(Search, Visit), *_between(None, until)]):
            report = hit["_source"]
            is_visit = report["kind"] == KINDS[Visit]
            yield report.get("search") or hit["_id"], report.get("person"), is_visit, report["json"].encode()

    @staticmethod
    def decode(body: bytes) -> Any:
        return decode_event(body)

    def count(self, since: datetime, until: datetime) -> int:
        return self._index.count([_of_kind(*KINDS), *_between(since, until)])

    def of_user(
        self, user: str, kind: type[Event] | None = None, limit: int | None = None, since: float = -inf
    ) -> list[Event]:
        filters = [
            _any_of("person", [pseudonym(user)]),
            _time("gte", max(since, -1e18)),
            *([_of_kind(kind)] if kind else []),
        ]
        return list(islice(self._events(filters, limit, sort=[{"time": "desc"}]), limit))

    def of_searches(self, ids: Collection[str]) -> list[Feedback]:
        batches = batched({_key(id) for id in ids}, BATCH)
        return [event for keys in batches for event in self._events([_any_of("search", keys)])]

    def choices(self) -> list[Consent | Erasure | TaskProfile]:
        return list(self._events([_of_kind(Consent, Erasure, TaskProfile)]))

    def erase(self, user: str, until: float = inf, searches: Collection[str] = ()) -> int:
        filters = [_any_of("person", [pseudonym(user)]), _of_kind(Search, Visit, TaskProfile)]
        own = list(self._index.search([*filters, _time("lte", min(until, 1e18))], _source=["kind", "search"]))
        named = {hit["_source"]["search"] for hit in own if hit["_source"]["kind"] == KINDS[Search]}
        anonymous = [
            id
            for keys in batched(named | set(map(_key, searches)), BATCH)
            for id in self._ids([_any_of("search", keys), _not({"exists": {"field": "person"}})])
        ]
        # Their own go last: if this fails part way, those are how the next attempt finds the rest.
        return self._overwrite(anonymous) + self._overwrite(hit["_id"] for hit in own)

    def erase_profiles(self, user: str, entries: Collection[TaskProfile]) -> None:
        hits = self._index.search([_any_of("person", [pseudonym(user)]), _of_kind(TaskProfile)])
        self._overwrite([hit["_id"] for hit in hits if decode_event(hit["_source"]["json"]) in entries])

    def expire(self, before: datetime) -> int:
        return self._delete([_of_kind(Search, Visit), _time("lt", in_utc(before).timestamp())])

    def get(self, name: str) -> bytes | None:
        return _data(self._index.get(f"value:{_key(name)}"))

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        id, document = f"value:{_key(name)}", {"kind": "value", "data": b64encode(new).decode()}
        if old is None:
            return self._write([("create", {"_id": id}, document)]) == 1
        while (found := self._index.get(id)) and _data(found) == old:
            unchanged = {"_id": id, "if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
            if self._write([("index", unchanged, document)]):
                return True
        return False

    def save_generation(self, id: str, chunks: Iterable[bytes]) -> None:
        save, checksums = secrets.token_hex(8), []
        for number, chunk in enumerate(chunks):
            document = {"kind": "chunk", "save": save, "time": time.time(), "data": b64encode(chunk).decode()}
            self._write([("index", {"_id": f"chunk:{save}:{number}"}, document)])
            checksums.append(crc32(chunk))
        replaced = self._manifest(id)
        manifest = {"kind": "generation", "id": id, "save": save, "checksums": checksums}
        self._write([("index", {"_id": _manifest_id(id)}, manifest)])
        self._delete_chunks(replaced)

    def load_generation(self, id: str) -> Iterator[bytes]:
        if not (manifest := self._manifest(id)):
            raise NotFound(f"There is no generation {id!r}")
        for number, checksum in enumerate(manifest["checksums"]):
            chunk = _data(self._index.get(f"chunk:{manifest['save']}:{number}"))
            if chunk is None or crc32(chunk) != checksum:
                raise Unusable(f"The generation {id!r} is damaged.")
            yield chunk

    def generations(self) -> list[str]:
        return sorted(manifest["id"] for manifest in self._manifests())

    def delete_generation(self, id: str) -> None:
        manifest = self._manifest(id)
        self._write([("delete", {"_id": _manifest_id(id)}, None)])
        self._delete_chunks(manifest)

    def scrub(self) -> None:
        """This also spoils a save that is still going. It follows an erasure, which has outdated that save anyway."""
        self._delete_abandoned_chunks(before=time.time())

    def close(self) -> None:
        self._connection.close()

    def _events(self, filters: list[Json], limit: int | None = None, **options: object) -> Iterator[Any]:
        for hit in self._index.search(filters, limit, **options):
            yield decode_event(hit["_source"]["json"])

    def _ids(self, filters: list[Json]) -> Iterator[str]:
        return (hit["_id"] for hit in self._index.search(filters, _source=False))

    def _write(self, actions: Iterable[Action]) -> int:
        return sum(map(self._index.write, batched(actions, BATCH)))

    def _overwrite(self, ids: Iterable[str]) -> int:
        return self._write(("index", {"_id": id}, {"kind": "x"}) for id in ids)

    def _delete(self, filters: list[Json]) -> int:
        return self._write(("delete", {"_id": id}, None) for id in self._ids(filters))

    def _manifest(self, id: str) -> Json | None:
        found = self._index.get(_manifest_id(id))
        return found["_source"] if found else None

    def _manifests(self) -> list[Json]:
        return [hit["_source"] for hit in self._index.search([_any_of("kind", ["generation"])])]

    def _delete_chunks(self, manifest: Json | None) -> None:
        """Delete the chunks of a manifest that is gone, and any that were abandoned."""
        if manifest:
            self._delete([_any_of("kind", ["chunk"]), _any_of("save", [manifest["save"]])])
        self._delete_abandoned_chunks(before=time.time() - ABANDONED_AFTER)

    def _delete_abandoned_chunks(self, before: float) -> None:
        in_use = _any_of("save", [kept["save"] for kept in self._manifests()])
        self._delete([_any_of("kind", ["chunk"]), _not(in_use), _time("lt", before)])


def _key(text: str) -> str:
    return digest(text.encode())


def _manifest_id(id: str) -> str:
    return f"generation:{_key(id)}"


def _creation(fingerprint: str, event: Event, content: bytes) -> Action:
    user, search = user_and_search(event)
    document = {
        "kind": KINDS[type(event)],
        "time": event.timestamp,
        "person": user and pseudonym(user),
        "search": search and _key(search),
        "json": content.decode(),
    }
    return "create", {"_id": fingerprint}, document


def _data(document: Json | None) -> bytes | None:
    return b64decode(document["_source"]["data"]) if document else None


def _any_of(field: str, values: list[str]) -> Json:
    return {"terms": {field: values}}


def _of_kind(*kinds: type[Event]) -> Json:
    return _any_of("kind", [KINDS[kind] for kind in kinds])


def _time(comparison: str, timestamp: float) -> Json:
    return {"range": {"time": {comparison: timestamp}}}


def _between(since: datetime | None, until: datetime | None) -> list[Json]:
    return [_time(side, in_utc(end).timestamp()) for side, end in (("gte", since), ("lt", until)) if end]


def _not(query: Json) -> Json:
    return {"bool": {"must_not": query}}
