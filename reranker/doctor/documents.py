"""Checks that documents can be read as training reads them, and have the fields that the settings name."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from reranker.core.settings import USUAL_METADATA, Part, Settings
from reranker.doctor.findings import Finding, Findings, listed
from reranker.engines.engine import Engine
from reranker.engines.fields import Source, first_of

SAMPLE = 500
USES: dict[Part, str] = {
    "title": "titles are neither shown nor learned from",
    "body": "content is not learned from",
    "author": "authors are not named as experts",
    "date": "results cannot be sorted by date",
    "type": "results cannot be filtered by type",
    "id": "evidence follows `_id`, and may not survive a reindex",
}
EMPTY = Finding("documents", "warning", "There are no documents to search.", "Add some with `reranker index FILE`.")


class Sample(NamedTuple):
    """Of one index."""

    sources: list[Source]
    fields: Collection[str]  # Those that a source can hold, and so no multi-field such as `title.keyword`.


def examine(engine: Engine, settings: Settings, samples: Mapping[str, Sample] | None = None) -> Findings:
    """`samples` are a cluster's indices. The embedded engine is sampled here."""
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
        detail = f"No document sampled from {index} has {' or '.join(f'`{name}`' for name in names)}, so {USES[part]}."
        fix = _fix(part, names, samples[index], several=len(samples) > 1)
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
    advice = f"Add the field that holds it to {variable}, which takes a list." if several else ""
    advice = advice or f"Set {variable} to the field that holds it."
    return f"{advice} There are: {listed({*sample.fields} - {*names})}."
