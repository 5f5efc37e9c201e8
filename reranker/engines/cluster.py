"""The cluster as an engine. Searches run a stored template, with the caller's credentials."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, islice

import msgspec
from elasticsearch.helpers import streaming_bulk

from reranker.cluster import serverless
from reranker.cluster.connection import JSON, ClusterError, Connection, cluster_errors, segment
from reranker.cluster.results import scan, shortfall, whole
from reranker.core.batches import batched
from reranker.core.documents import Document, Hit, split_key
from reranker.core.errors import InvalidInput, NotFound, RerankerError, Unavailable
from reranker.core.events import MAX_HITS
from reranker.core.settings import Settings
from reranker.core.text import ENGLISH_STOP_WORDS
from reranker.engines import templates, two_phase_fetch
from reranker.engines.collections import Collections, Values
from reranker.engines.document_index import document_index
from reranker.engines.engine import Access, Engine, Filter, Matches, TextSearch
from reranker.engines.fields import source_id_fields, used_fields
from reranker.engines.naming import Aliases
from reranker.engines.query_dsl import Body

ALIAS_SECONDS = 1.0  # The time limit for reading aliases. The first search to meet an index waits for that.
RENDERING_SECONDS = 10  # A changed template takes effect within this time.
BATCH = 500  # Ids in one query.
COPIES = 10  # How many indices of a collection may hold one id.
NDJSON = {**JSON, "content-type": "application/x-ndjson"}
# As our indices hold them. Elasticsearch 8 reads the text of `more_like_this` as it does a document's.
MARKED_STOP_WORDS = [f"{word}#" for word in sorted(ENGLISH_STOP_WORDS)]

log = logging.getLogger(__name__)


class ClusterEngine(Engine):
    def __init__(self, settings: Settings, values: Values | None = None) -> None:
        self.connection = Connection(settings)
        super().__init__(settings, Collections(settings, values, partial(read_aliases, self.connection)))
        self._render = lru_cache(maxsize=256)(self._render_afresh)
        self._id_fields = source_id_fields(settings)

    def search(self, search: TextSearch, access: Access) -> Matches:
        search.check_page()
        rendered, texts = self._template(search, access)
        filters = search.filters + access.filters

        body = templates.filled(rendered, texts)
        main = templates.restricted(body, filters) | {"from": search.start, "size": search.size}
        main["track_total_hits"] = True
        if search.sort != "relevance":
            main.pop("rescore", None)
            main |= {"sort": [templates.sort_clause(self._settings, search.sort), "_score"], "track_scores": True}
        if search.ids_only and two_phase_fetch.can_split(main):
            main = two_phase_fetch.ids_only(main, self._id_fields)
        bodies = [main]
        wanted = search.also[:BATCH]
        if wanted and (textless := templates.matching_any_text(rendered)):
            unmatched = [self._with_ids(wanted), {"bool": {"must_not": body["query"]}}]
            extra = templates.restricted(templates.filled(textless, texts), filters + unmatched)
            bodies.append(extra | {"from": 0, "size": COPIES * len(wanted)})

        replies = self._search(search.index or self._settings.index, bodies, access.credentials)
        found, *more = (reply["hits"] for reply in replies)
        also = self._in_order(wanted, more[0]["hits"]) if more else []
        hits = self._with_field_names(found["hits"])
        return Matches(found["total"]["value"], hits, also, partial=any(map(shortfall, replies)))

    def complete(self, search: TextSearch, hits: Sequence[Hit], access: Access) -> list[Hit | None]:
        body = templates.restricted(templates.filled(*self._template(search, access)), search.filters + access.filters)
        if not (hits and two_phase_fetch.can_split(body)):
            return [*hits]
        page = two_phase_fetch.only(body, hits) | {"size": min(COPIES * len(hits), MAX_HITS)}
        [reply] = self._search(search.index or self._settings.index, [page], access.credentials)
        wholes = self._with_field_names(reply["hits"]["hits"])
        return [None if place is None else wholes[place] for place in two_phase_fetch.places(hits, wholes)]

    def fetch(self, keys: Sequence[str], access: Access) -> list[Hit]:
        return self._in_order(keys, list(self._lookup(keys, access.filters, access.credentials, source=True)))

    def similar(self, hit: Hit, size: int, access: Access) -> list[Hit]:
        [key] = self.keys([hit])
        document, schema = self.document(hit), self.catalogue.naming().schema(hit.get("_index"))
        like = {
            "fields": [*schema["title"], *schema["body"]],
            "like": f"{document['title']} {document['body']}"[:20_000],
            "stop_words": MARKED_STOP_WORDS,
            "min_term_freq": 1,
            "min_doc_freq": 1,
            "minimum_should_match": 1,
        }
        query = {"must": {"more_like_this": like}, "filter": access.filters, "must_not": self._with_ids([key])}
        return self._within(split_key(key)[0], {"query": {"bool": query}, "size": size}, access.credentials)

    def index(self, documents: Iterable[Document]) -> int:
        """The cluster has no transactions: what it accepts stays, and what it rejects is reported."""
        path, actions, count, rejected = f"/{segment(self._settings.index)}", map(self._as_hit, documents), 0, []
        if self.connection.find(path) is None:
            serverless.put(self.connection, path, document_index(self._settings))
        with cluster_errors():
            for stored, item in streaming_bulk(self.connection.client, actions, raise_on_error=False, max_retries=3):
                count += stored
                if not stored:
                    rejected.append(item["index"])
        self.connection.call("POST", f"{path}/_refresh")
        if rejected:
            reasons = "; ".join(f"{item['_id']}: {item['error'].get('reason')}" for item in rejected[:3])
            fault = InvalidInput if all(item["status"] == 400 for item in rejected) else Unavailable
            raise fault(f"The cluster stored {count:,} documents and rejected {len(rejected):,}. {reasons}")
        return count

    def corpus(self, wanted: Collection[str], others: int) -> Iterator[tuple[str, Document]]:
        self.catalogue.refresh()
        missing = set(wanted)
        for hit in self._lookup(sorted(wanted), [], None, source=used_fields(self._settings)):
            if (key := self.keys([hit])[0]) in missing:
                missing.remove(key)
                yield key, self.document(hit)
        collections = dict.fromkeys([self.catalogue.naming().default, *sorted({split_key(key)[0] for key in wanted})])
        seen = set(wanted)
        yield from islice(chain.from_iterable(self._unseen(name, seen) for name in collections), others)

    def indices(self, collection: str) -> list[str]:
        if not (names := self.catalogue.naming().indices(collection)):
            return []
        params = {"fields": "_id", "ignore_unavailable": True}
        found = self.connection.call("GET", f"/{segment(','.join(names))}/_field_caps", params=params)["indices"]
        return sorted(index for index, its in self.catalogue.of_indices(found).items() if its == collection)

    def close(self) -> None:
        self.connection.close()

    def _template(self, search: TextSearch, access: Access) -> tuple[Body, dict[str, str]]:
        """Return the search's template, rendered with stand-ins, and the texts that they stand for."""
        params, texts = templates.with_stand_ins(search.query, search.params | templates.field_params(self._settings))
        request = msgspec.json.encode({"id": search.template or self._settings.template, "params": params})
        return self._render(request, tuple(access.credentials.items()), time.monotonic() // RENDERING_SECONDS), texts

    def _render_afresh(self, request: bytes, credentials: tuple[tuple[str, str], ...], _period: float) -> Body:
        name = msgspec.json.decode(request)["id"]
        reply = self.connection.send("POST", "/_render/template", request, JSON | dict(credentials))
        if reply.status == 404:
            raise NotFound(f"The cluster has no search template {name!r}. `reranker setup` installs ours.")
        try:
            body: Body = reply.json()["template_output"]
        except Unavailable as error:  # OpenSearch sends whatever the template gave, JSON or not.
            raise InvalidInput(f"The template {name!r} does not give valid JSON with these `params`.") from error
        if "highlight" in body:
            body["highlight"] = templates.untagged(body["highlight"]) | {"encoder": "html"}
        if self._id_fields and "_source" in body:
            body["fields"] = [*body.get("fields", []), *self._id_fields]
        return body

    def _search(self, index: str, bodies: list[Body], credentials: Mapping[str, str]) -> list[Body]:
        """Run the searches in one round trip."""
        if len(bodies) == 1:
            return [self.connection.call("POST", f"/{segment(index)}/_search", *bodies, credentials=credentials)]
        lines = msgspec.json.Encoder().encode_lines(chain.from_iterable(({}, body) for body in bodies))
        reply = self.connection.send("POST", f"/{segment(index)}/_msearch", lines, {**NDJSON, **credentials})
        responses: list[Body] = reply.json()["responses"]
        for response in responses:
            if "error" in response:
                raise ClusterError(response.get("status", 500), msgspec.json.encode(response))
        return responses

    def _within(self, collection: str, body: Body, credentials: Mapping[str, str] | None) -> list[Hit]:
        """Search a collection. One that is gone, or closed to the caller, has no hits."""
        if not (indices := self.catalogue.naming().indices(collection)):
            return []
        path = f"/{segment(','.join(indices))}/_search?ignore_unavailable=true"
        try:
            reply = whole(self.connection.call("POST", path, body, credentials=credentials))
        except ClusterError as error:
            if error.status not in (403, 404):
                raise
            if credentials is None:
                log.warning("Cannot read the collection %s. %s", collection, error)
            return []
        return self._with_field_names(reply["hits"]["hits"])

    def _lookup(
        self, keys: Sequence[str], filters: list[Filter], credentials: Mapping[str, str] | None, source: object
    ) -> Iterator[Hit]:
        by_collection = defaultdict(list)
        for key in keys:
            by_collection[split_key(key)[0]].append(key)
        for collection, members in by_collection.items():
            for batch in batched(members, BATCH):
                query = {"bool": {"filter": [self._with_ids(batch), *filters]}}
                body = {"query": query, "size": COPIES * len(batch), "_source": source}
                yield from self._in_order(batch, self._within(collection, body, credentials))

    def _unseen(self, collection: str, seen: set[str]) -> Iterator[tuple[str, Document]]:
        if not self._within(collection, {"size": 1, "_source": False}, None):
            return
        indices = self.catalogue.naming().indices(collection)
        for hit in scan(self.connection, indices, {"_source": used_fields(self._settings)}, ignore_unavailable=True):
            if (key := self.keys([hit])[0]) not in seen:
                seen.add(key)
                yield key, self.document(hit)

    def _with_ids(self, keys: Sequence[str]) -> Filter:
        """A filter for the ids of these keys, in any collection and in any field that may hold an id."""
        ids = [split_key(key)[1] for key in keys]
        ways: list[Filter] = [{"ids": {"values": [id for id in ids if id]}}]
        for field in self._id_fields:
            # Lenient matches, since `terms` fails outright on a numeric field if any one id is not a number.
            ways += [{"match": {field: {"query": id, "analyzer": "keyword", "lenient": True}}} for id in ids]
            ways.append({"terms": {f"{field}.keyword": ids}})
        return {"bool": {"should": ways}}

    def _in_order(self, keys: Sequence[str], hits: list[Hit]) -> list[Hit]:
        """One hit for each key that has any. After a rollover, the later index has the later name and wins."""
        hits = sorted(hits, key=lambda hit: hit["_index"])
        by_key = dict(zip(self.keys(hits), hits, strict=True))
        return [by_key[key] for key in dict.fromkeys(keys) if key in by_key]


def read_aliases(connection: Connection, with_remote: bool) -> Aliases:
    """Read each index's aliases. A remote cluster's are named as hits name them, `cluster:name`."""
    # A filtered alias shows only part of its index, so it comes last as a name for the whole.
    aliases = {
        index: [name for _, name in sorted(("filter" in alias, name) for name, alias in entry["aliases"].items())]
        for index, entry in connection.call("GET", "/_alias/*", timeout=ALIAS_SECONDS).items()
    }
    if with_remote:
        try:
            for index in connection.call("GET", "/_resolve/index/*:*", timeout=ALIAS_SECONDS)["indices"]:
                if names := sorted(index.get("aliases", ())):
                    aliases[index["name"]] = [f"{index['name'].partition(':')[0]}:{name}" for name in names]
        except RerankerError as error:  # A remote cluster that is down must not hide the local aliases.
            log.info("Cannot read the aliases of remote clusters. %s", error)
    return aliases
