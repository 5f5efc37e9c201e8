"""A check that the journal's visits name documents which the engine has."""

from contextlib import closing, suppress

from reranker.core.errors import RerankerError
from reranker.core.settings import Settings
from reranker.doctor.findings import Finding, Findings
from reranker.engines import open_engine
from reranker.service.feedback.coverage import ADVICE, journal_coverage
from reranker.storage import open_journal


def examine(settings: Settings) -> Findings:
    """An engine that is empty or cannot be read is left to the checks of the documents."""
    if not (settings.cluster_url or any(settings.data_dir.glob("documents.*"))):
        return
    with suppress(RerankerError), closing(open_journal(settings)) as journal, closing(open_engine(settings)) as engine:
        coverage = journal_coverage(journal, engine, settings.index)
        if coverage and coverage.is_poor:
            yield Finding("visits", "warning" if coverage.found else "fault", str(coverage), ADVICE)
        elif coverage and coverage.found:
            yield Finding("visits", "ok", str(coverage))
