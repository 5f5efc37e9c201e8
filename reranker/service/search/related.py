"""Documents of interest beside the one being read: Will et al.'s three engines and our own, fused."""

import time
from contextlib import suppress

from reranker.core.documents import Hit
from reranker.core.errors import NotFound, Unavailable
from reranker.core.events import TaskProfile
from reranker.engines.engine import Access, TextSearch
from reranker.ranking.clickstream import next_documents
from reranker.ranking.fusion import fuse
from reranker.ranking.knowledge import Metadata, Scale, fit, stored_metadata
from reranker.ranking.methods import PROPOSALS
from reranker.ranking.ranker import RankRequest
from reranker.ranking.records import RELATED, listing
from reranker.service.search.reading import Reader, View
from reranker.service.stores import Stores

CANDIDATES = 50
LEAST_VOTES = 2.5  # It takes three people to suggest a document by reading it next.
CONTENT_SHARE = 0.3  # Of the list, where readers' tastes can fill it. They foretell the next document far better.


class Related:
    def __init__(self, stores: Stores, reader: Reader) -> None:
        self._stores, self._reader = stores, reader

    def documents(self, doc: str, user: str | None, profile: str | None, size: int, access: Access) -> list[Hit]:
        """Hits, each with `_engines`: those that proposed it. All are fetched with the caller's rights."""
        engine, count = self._stores.engine, max(size, PROPOSALS)
        if not (reading := engine.fetch([doc], access)):
            raise NotFound("There is no such document.")
        proposals = {"content": engine.similar(reading[0], count, access)}
        with suppress(Unavailable):  # Without the cache there is still the content engine.
            view = self._reader.view(RankRequest("", [], user=user))
            proposals["readers"] = alike = self._read_alike(view, doc, access)
            del proposals["content"][max(count - len(alike), round(CONTENT_SHARE * count)) :]
            proposals["clickstream"] = self._read_next(view, doc, access)
            if saved := view.context.profile(profile):
                proposals["knowledge"] = self._fitting(view, saved, access)

        hits: dict[str, Hit] = {}
        keys = {}
        for name, proposed in proposals.items():
            others = {key: hit for key, hit in zip(engine.keys(proposed), proposed, strict=True) if key != doc}
            keys[name], hits = list(others)[:count], others | hits
        return [hits[key] | {"_engines": engines} for key, engines in fuse(keys).items()][:size]

    def _read_alike(self, view: View, doc: str, access: Access) -> list[Hit]:
        related = listing(view.generation.read([RELATED + doc])[0])
        read = view.context.sitting(time.time())
        unread = [key for key in sorted(related, key=lambda key: -related[key]) if key not in read]
        return self._stores.engine.fetch(unread, access)

    def _read_next(self, view: View, doc: str, access: Access) -> list[Hit]:
        sitting = view.context.sitting(time.time())
        if sitting[-1:] != [doc]:
            sitting.append(doc)
        unread = [key for key in next_documents(sitting, view.generation.read, LEAST_VOTES) if key not in sitting]
        return self._stores.engine.fetch(unread[:CANDIDATES], access)

    def _fitting(self, view: View, profile: TaskProfile, access: Access) -> list[Hit]:
        """A document's own metadata is read afresh. Only what the SVM predicted comes from the generation."""
        engine = self._stores.engine
        hits = engine.search(TextSearch(query=profile.description or profile.name, size=CANDIDATES), access).hits
        scales = {field: Scale(kind) for field, kind in self._stores.settings.metadata.items()}
        scales |= view.generation.ranker.model.scales
        best = max((hit.get("_score") or 0 for hit in hits), default=0) or 1
        for hit, stored in zip(hits, stored_metadata(engine.keys(hits), view.generation.read), strict=True):
            document = engine.document(hit)
            predicted = {field: value for field, value in stored.predicted.items() if not document.get(field)}
            hit["_fit"] = fit((hit.get("_score") or 0) / best, profile.wanted, Metadata(document, predicted), scales)
            hit["_predicted"] = predicted
        return sorted(hits, key=lambda hit: -hit["_fit"])
