"""The embedded engine: SQLite's full-text index over our own analyser's terms, ranked by BM25."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from math import log
from typing import Any

import msgspec
from apsw import Connection

from reranker.core.batches import batched
from reranker.core.documents import Document, Hit, split_key
from reranker.core.errors import InvalidInput, NotFound
from reranker.core.settings import Settings
from reranker.core.sqlite import Database
from reranker.core.text import Analyser
from reranker.engines.collections import Collections, Values
from reranker.engines.engine import Access, Engine, Matches, TextSearch
from reranker.engines.fields import joined_text, lookup
from reranker.engines.highlights import Highlighter
from reranker.engines.sql_filters import Condition, field_rows

FORMAT = 2  # Raise it when the analyser or the derived tables change, and they are rebuilt from the sources.
SHAPING_SETTINGS = ("language", "index", "collections", "id_field", "title_field", "body_field", "date_field")
TITLE_BOOST = 2.0
TITLE_LENGTH, FRAGMENT_LENGTH = 1_000, 200
SIMILAR_TERMS = 25
BATCH = 500  # Documents whose terms are written together.

SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sources (row INTEGER PRIMARY KEY, idx TEXT, id TEXT, source BLOB, UNIQUE (idx, id));
-- All the rest is derived from the sources, under the settings in `built`.
CREATE TABLE IF NOT EXISTS documents (row INTEGER PRIMARY KEY, idx TEXT, key TEXT, title TEXT, date REAL);
CREATE INDEX IF NOT EXISTS by_key ON documents (key);
CREATE TABLE IF NOT EXISTS fields (document INTEGER, name TEXT, keyword TEXT, number REAL);
CREATE INDEX IF NOT EXISTS by_document ON fields (document, name, keyword, number);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (title, body, tokenize = "ascii tokenchars '+#'");
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (terms, row);
CREATE TABLE IF NOT EXISTS built (settings TEXT);
COMMIT;
"""
STORE = "INSERT INTO sources VALUES (NULL, ?, ?, ?) ON CONFLICT (idx, id) DO UPDATE SET source = excluded.source"
HAS_INDEX = "SELECT 1 FROM sources WHERE idx = ? LIMIT 1"
AMONG = "IN (SELECT value FROM json_each(?))"
MATCHING = "terms CROSS JOIN documents ON row = terms.rowid WHERE terms MATCH ? AND"
SCORE = f"-bm25(terms, {TITLE_BOOST}, 1.0)"
ORDERS = {"relevance": "score DESC", "date": "date DESC, score DESC", "title": "documents.title, score DESC"}


class EmbeddedEngine(Engine):
    def __init__(self, settings: Settings, values: Values | None = None) -> None:
        super().__init__(settings, Collections(settings, values))
        self._database = Database(settings.data_dir / "documents.sqlite3", _create_tables)
        self._analyse = Analyser(settings.language)
        self._highlighter = Highlighter(self._analyse)
        self._text_fields = settings.fields("body")

    def search(self, search: TextSearch, access: Access) -> Matches:
        if search.template not in (None, self._settings.template) or search.params:
            raise InvalidInput("The embedded engine has no search templates: leave out `template` and `params`.")
        search.check_page()
        index = search.index or self._settings.index
        allowed = Condition(search.filters + access.filters, self._text_fields)
        where, parameters = f"idx = ? AND {allowed.sql}", [index, *allowed.parameters]
        terms = set(self._analyse(search.query))
        browsing = not search.query.strip()
        with self._reading() as db:
            if index != self._settings.index and not db.execute(HAS_INDEX, [index]).get:
                raise NotFound(f"There is no index {index!r}.")
            tables, text = ("documents WHERE", []) if browsing else (MATCHING, [_any_of(terms)])
            total = db.execute(f"SELECT count(*) FROM {tables} {where}", text + parameters).get
            page = db.execute(
                f"SELECT row, {'1.0' if browsing else SCORE} AS score FROM {tables} {where}"
                f" ORDER BY {ORDERS[search.sort]}, row LIMIT ? OFFSET ?",
                [*text, *parameters, search.size, search.start],
            )
            hits = _hits(db, page)
            unmatched = f"{where} AND NOT EXISTS (SELECT 1 FROM terms WHERE terms MATCH ? AND rowid = row)"
            also = [] if browsing else _by_key(db, search.also, unmatched, parameters + text)
        hits = hits if search.ids_only else self._highlighted(hits, terms)
        return Matches(total, hits, self._highlighted(also, set()))

    def complete(self, search: TextSearch, hits: Sequence[Hit], access: Access) -> list[Hit | None]:
        return [*self._highlighted(list(hits), set(self._analyse(search.query)))]

    def fetch(self, keys: Sequence[str], access: Access) -> list[Hit]:
        allowed = Condition(access.filters, self._text_fields)
        with self._reading() as db:
            return self._with_field_names(_by_key(db, keys, allowed.sql, allowed.parameters))

    def similar(self, hit: Hit, size: int, access: Access) -> list[Hit]:
        allowed = Condition(access.filters, self._text_fields)
        document, index = self.document(hit), hit.get("_index", self._settings.index)
        counts = Counter(self._analyse(f"{document['title']} {document['body']}"))
        commonest = _json([term for term, _ in counts.most_common(500)])
        with self._reading() as db:
            total = db.execute("SELECT count(*) FROM documents").get
            shared = db.execute(f"SELECT term, doc FROM vocabulary WHERE term {AMONG} AND doc > 1", [commonest])
            tf_idf = {term: counts[term] * log(1 + total / documents) for term, documents in shared}
            best_terms = sorted(tf_idf, key=tf_idf.__getitem__, reverse=True)[:SIMILAR_TERMS]
            rows = db.execute(
                f"SELECT row, {SCORE} AS score FROM {MATCHING} idx = ? AND key != ? AND {allowed.sql}"
                " ORDER BY score DESC, row LIMIT ?",
                [_any_of(best_terms), index, *self.keys([hit]), *allowed.parameters, size],
            )
            return self._with_field_names(_hits(db, rows))

    def index(self, documents: Iterable[Document]) -> int:
        """Store all of them, or none if one fails."""
        hits = map(self._as_hit, documents)
        sources = ((hit["_index"], hit["_id"], msgspec.json.encode(hit["_source"])) for hit in hits)
        with self._database.transaction() as db:
            self._bring_up_to_date(db)
            return self._derive(db, ((db.execute(f"{STORE} RETURNING row", source).get, *source) for source in sources))

    def corpus(self, wanted: Collection[str], others: int) -> Iterator[tuple[str, Document]]:
        wanted = set(wanted)
        collections = {self.catalogue.naming().default, *(split_key(key)[0] for key in wanted)}
        with self._reading() as db:
            with closing(db.execute("SELECT row, key FROM documents")) as listing:
                rest = (entry for entry in listing if entry[1] not in wanted and split_key(entry[1])[0] in collections)
                chosen = list(islice(rest, others))
            found = db.execute(f"SELECT max(row), key FROM documents WHERE key {AMONG} GROUP BY key", [_json(wanted)])
            for row, key in chain(found, chosen):
                yield key, self.document(_hits(db, [(row, None)])[0])

    def indices(self, collection: str) -> list[str]:
        with self._reading() as db:
            stored = [index for (index,) in db.execute("SELECT DISTINCT idx FROM sources ORDER BY idx")]
        return [index for index in stored if self.catalogue.naming().of_index(index) == collection]

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        """Read one snapshot. It is rebuilt first if another process has derived it under other settings."""
        with self._database.connection() as db, db:
            if self._is_up_to_date(db):
                yield db
                return
        with self._database.transaction() as db:
            self._bring_up_to_date(db)
            yield db

    @property
    def _built_with(self) -> str:
        moved = {old: new for old, new in self.catalogue.naming().register.names.items() if old != new}
        return _json([FORMAT, moved, *(getattr(self._settings, name) for name in SHAPING_SETTINGS)])

    def _is_up_to_date(self, db: Connection) -> bool:
        return db.execute("SELECT settings FROM built").fetchall() == [(self._built_with,)]

    def _bring_up_to_date(self, db: Connection) -> None:
        if not self._is_up_to_date(db):
            self._derive(db, db.execute("SELECT row, idx, id, source FROM sources"))
            db.execute("REPLACE INTO built (rowid, settings) VALUES (1, ?)", [self._built_with])

    def _derive(self, db: Connection, sources: Iterable[Sequence[Any]]) -> int:
        """Fill the other tables from rows of `sources`, and return how many there were."""
        count = 0
        for batch in batched(sources, BATCH):
            # Other statements make FTS5 write out its pending terms, so a batch's terms go in together at its end.
            terms = [self._list(db, row, _hit(*stored)) for row, *stored in batch]
            db.executemany("REPLACE INTO terms (rowid, title, body) VALUES (?, ?, ?)", terms)
            count += len(batch)
        return count

    def _list(self, db: Connection, row: int, hit: Hit) -> tuple[int, str, str]:
        """Enter a hit in `documents` and `fields`, and return its row for `terms`."""
        document = self.document(hit)
        values = list(field_rows(hit["_source"] | {"_id": hit["_id"], "_index": hit["_index"]}, self._text_fields))
        dates = self.catalogue.naming().schema(hit["_index"])["date"]
        date = next((number for field in dates for name, _, number in values if name == field), None)
        listed = [row, hit["_index"], *self.keys([hit]), document["title"].casefold(), date]
        db.execute("REPLACE INTO documents VALUES (?, ?, ?, ?, ?)", listed)
        db.execute("DELETE FROM fields WHERE document = ?", [row])
        db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?)", [(row, *value) for value in values])
        title, body = (" ".join(map(_token, self._analyse.index_terms(document[name]))) for name in ("title", "body"))
        return row, title, body

    def _highlighted(self, hits: list[Hit], terms: set[str]) -> list[Hit]:
        lengths = dict.fromkeys(self._settings.fields("title"), TITLE_LENGTH)
        lengths |= dict.fromkeys(self._text_fields, FRAGMENT_LENGTH)
        for hit in hits:
            hit["highlight"] = {
                field: [self._highlighter.fragment(text, terms, length)]
                for field, length in lengths.items()
                if (text := joined_text(lookup(hit["_source"], field)))
            }
        return self._with_field_names(hits)


def _create_tables(db: Connection) -> None:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'built'").fetchall():
        db.execute(SCHEMA)


def _token(term: str) -> str:
    """SQLite folds case, so a stop word is told from a stem by a sign instead of by its capitals."""
    return f"#{term}" if term.isupper() else term


def _any_of(terms: Iterable[str]) -> str:
    """Write an FTS5 query. The terms are quoted, so that none is read as an operator, and never hold a quote."""
    return " OR ".join(f'"{_token(term)}"' for term in sorted(terms)) or '""'


def _by_key(db: Connection, keys: Sequence[str], where: str, parameters: list[Any]) -> list[Hit]:
    sql = f"SELECT key, row FROM documents WHERE key {AMONG} AND {where}"
    rows = dict(db.execute(sql, [_json([*keys]), *parameters]))
    return _hits(db, [(rows[key], 0.0) for key in dict.fromkeys(keys) if key in rows])


def _hits(db: Connection, scored: Iterable[tuple[int, float | None]]) -> list[Hit]:
    sql = "SELECT idx, id, source FROM sources WHERE row = ?"
    return [_hit(*db.execute(sql, [row]).get) | {"_score": score} for row, score in scored]


def _hit(index: str, id: str, source: bytes) -> Hit:
    return {"_index": index, "_id": id, "_source": msgspec.json.decode(source)}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
