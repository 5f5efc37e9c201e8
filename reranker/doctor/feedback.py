"""Checks that the evidence is about collections and documents which the engine has."""

from contextlib import closing, suppress

from reranker.core.errors import RerankerError
from reranker.core.settings import Settings
from reranker.doctor.findings import ROLE_FIX, Finding, Findings, listed, status_of
from reranker.engines.engine import Engine
from reranker.service.feedback.coverage import ADVICE, journal_coverage
from reranker.service.models.collections import learned
from reranker.service.stores import Stores

MOST_COLLECTIONS = 200  # Each takes a request, and anyone who reports a visit can name a new one.
MOVE_FIX = "If those documents are now in another index, run `reranker collections --move COLLECTION INDEX`."


def examine(settings: Settings, engine: Engine) -> Findings:
    """An engine that is empty or cannot be read is left to the checks of the documents, and a model to its own."""
    with closing(Stores(settings)) as stores:
        with suppress(RerankerError):
            yield from _collections(stores, engine)
        with suppress(RerankerError):
            coverage = journal_coverage(stores.journal, engine)
            if coverage and coverage.is_poor:
                yield Finding("visits", "warning" if coverage.found else "fault", str(coverage), ADVICE)
            elif coverage and coverage.found:
                yield Finding("visits", "ok", str(coverage))


def _collections(stores: Stores, engine: Engine) -> Findings:
    resolve, stranded, refused = engine.catalogue.naming().resolve, [], []
    for collection in learned(stores)[:MOST_COLLECTIONS]:
        try:
            stranded += [] if engine.indices(resolve(collection)) else [collection]
        except RerankerError as error:
            if status_of(error) != 403:
                raise
            refused.append(collection)
    if stranded:
        yield Finding("evidence", "warning", f"The evidence about {listed(stranded)} matches no index.", MOVE_FIX)
    if refused:
        detail = f"There is evidence about {listed(refused)}, which training may not read."
        yield Finding("evidence", "warning", detail, f"{ROLE_FIX} Add those indices to it.")
