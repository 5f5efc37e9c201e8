"""Checks that the documents have the fields that the settings name, and are the ones that the evidence is about."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from reranker.core.errors import RerankerError
from reranker.core.settings import USUAL_METADATA, Part, Settings
from reranker.doctor.findings import ROLE_FIX, Finding, Findings, listed, status_of
from reranker.engines.engine import Engine
from reranker.engines.fields import Source, first_of
from reranker.service.feedback.coverage import ADVICE, journal_coverage
from reranker.service.models.collections import learned
from reranker.service.stores import Stores

SAMPLE = 500
MOST_COLLECTIONS = 200  # Each takes a request, and anyone who reports a visit can name a new one.
IF_MISSING: dict[Part, str] = {
    "title": "titles are neither shown nor learned from",
    "body": "content is not learned from",
    "author": "authors are not named as experts",
    "date": "results cannot be sorted by date",
    "type": "results cannot be filtered by type",
    "id": "evidence follows `_id`, and may not survive a reindex",
}
EMPTY = Finding("documents", "warning", "There are no documents to search.", "Add some with `reranker index FILE`.")


class Sample(NamedTuple):
    """Some documents of one index."""

    sources: list[Source]
    fields: Collection[str]  # Those that a source can hold, and so no multi-field such as `title.keyword`.


def examine(engine: Engine, settings: Settings, samples: Mapping[str, Sample] | None = None) -> Findings:
    """Read some documents as training does, and check their fields. A cluster gives `samples` of each index too."""
    documents = [document for _, document in engine.corpus([], SAMPLE)]
    if not documents:
        yield EMPTY
        return
    yield Finding("documents", "ok", f"Read a sample of {len(documents)} from {settings.index}.")
    samples = samples or {settings.index: Sample(documents, set().union(*documents))}
    yield from _parts(engine, settings, samples)

    sources = [source for sample in samples.values() for source in sample.sources]
    unused = [name for name in settings.metadata if not any(first_of(each, [name]) for each in documents + sources)]
    if settings.metadata != USUAL_METADATA and unused:
        others = {name for sample in samples.values() for name in sample.fields} - {*unused}
        detail = f"No document of the sample has {listed(unused)}."
        yield Finding("fields", "warning", detail, f"Correct `metadata`. There are: {listed(others)}.")


def _parts(engine: Engine, settings: Settings, samples: Mapping[str, Sample]) -> Findings:
    schema = engine.catalogue.naming().schema
    held = {
        (index, part): {name for name in names if name == "_id" or _has(sample, name)}
        for index, sample in samples.items()
        for part, names in schema(index).items()
        if names
    }
    for (index, part), found in held.items():
        if found:
            continue
        names = schema(index)[part]
        # A site may well have no authors. But a name that it chose should be somewhere, and each index needs text.
        is_wrong = names != (part,) and not any(held.get((other, part)) for other in samples)
        is_textless = part in ("title", "body") and not (held[index, "title"] or held[index, "body"])
        wanted, fix = " or ".join(f"`{name}`" for name in names), _fix(part, names, samples[index], len(samples) > 1)
        detail = f"No document sampled from {index} has {wanted}, so {IF_MISSING[part]}."
        yield Finding("fields", "fault" if is_wrong or is_textless else "warning", detail, fix)
    if everywhere := set().union(*held.values()):
        yield Finding("fields", "ok", f"Found {listed(everywhere)}.")


def _has(sample: Sample, field: str) -> bool:
    return any(first_of(source, [field]) is not None for source in sample.sources)


def _fix(part: Part, names: Collection[str], sample: Sample, several: bool) -> str:
    variable = f"RERANKER_{part.upper()}_FIELD"
    for name in names:
        if (parent := name.rpartition(".")[0]) in sample.fields:
            return f"`{name}` is only a way of indexing `{parent}`. Set {variable} to `{parent}`."
    how = f"Add it to {variable}, which takes a list" if several else f"Name it in {variable}"
    return f"Find the field that holds the {part}. {how}. There are: {listed({*sample.fields} - {*names})}."


def evidence(stores: Stores, engine: Engine) -> Findings:
    """Check the journal and the model against the engine. If one of those can't be read, its own check says so."""
    with suppress(RerankerError):
        yield from _learned_collections(stores, engine)
    with suppress(RerankerError):
        coverage = journal_coverage(stores.journal, engine)
        if coverage and coverage.is_poor:
            yield Finding("visits", "warning" if coverage.found else "fault", str(coverage), ADVICE)
        elif coverage and coverage.found:
            yield Finding("visits", "ok", str(coverage))


def _learned_collections(stores: Stores, engine: Engine) -> Findings:
    resolve, stranded, refused = engine.catalogue.naming().resolve, [], []
    for collection in learned(stores)[:MOST_COLLECTIONS]:
        try:
            stranded += [] if engine.indices(resolve(collection)) else [collection]
        except RerankerError as error:
            if status_of(error) != 403:
                raise
            refused.append(collection)
    if stranded:
        fix = "If those documents are now in another index, run `reranker collections --move COLLECTION INDEX`."
        yield Finding("evidence", "warning", f"The evidence about {listed(stranded)} matches no index.", fix)
    if refused:
        detail = f"There is evidence about {listed(refused)}, which training may not read."
        yield Finding("evidence", "warning", detail, f"{ROLE_FIX} Add those indices to it.")
