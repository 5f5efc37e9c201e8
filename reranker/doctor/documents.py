"""Checks that documents can be read as training reads them, and have the fields that the settings name."""

from collections.abc import Collection
from contextlib import closing

from reranker.core.settings import USUAL_METADATA, Settings
from reranker.doctor.findings import Finding, Findings, listed
from reranker.engines.embedded import EmbeddedEngine
from reranker.engines.engine import Engine
from reranker.engines.fields import lookup

SAMPLE = 500
USES = {
    "title_field": "titles are neither shown nor learned from",
    "body_field": "content is not learned from",
    "author_field": "authors are not named as experts",
    "date_field": "results cannot be sorted by date",
    "type_field": "results cannot be filtered by type",
    "id_field": "evidence follows `_id`, and may not survive a reindex",
}
EMPTY = Finding("documents", "warning", "There are no documents to search.", "Add some with `reranker index FILE`.")


def embedded(settings: Settings) -> Findings:
    if not any(settings.data_dir.glob("documents.*")):
        yield EMPTY
        return
    with closing(EmbeddedEngine(settings)) as engine:
        yield from sample(engine, settings)


def sample(engine: Engine, settings: Settings, mapped: Collection[str] = ()) -> Findings:
    """`mapped` are the index's fields, if it has a mapping."""
    documents = [document for _, document in engine.corpus([], SAMPLE)]
    if not documents:
        yield EMPTY
        return
    yield Finding("documents", "ok", f"Read a sample of {len(documents)} from {settings.index}.")

    def lacking(field: str) -> bool:
        return all(lookup(document, field) in (None, "") for document in documents)

    fields = {setting: field for setting in USES if (field := getattr(settings, setting))}
    missing = {setting: field for setting, field in fields.items() if lacking(field)}
    others = {name for name in mapped or set().union(*documents) if not name.startswith("_")} - {*missing.values()}
    for setting, field in missing.items():
        # A site may well have no authors. But a name that it chose should be there, and so should some text.
        chosen, textless = field != getattr(Settings(), setting), {"title_field", "body_field"} <= missing.keys()
        yield Finding(
            "fields",
            "fault" if chosen or (textless and setting in ("title_field", "body_field")) else "warning",
            f"No document of the sample has `{field}`, so {USES[setting]}.",
            f"Set RERANKER_{setting.upper()} to the field that holds it. There are: {listed(others)}.",
        )
    if settings.metadata != USUAL_METADATA and (unused := list(filter(lacking, settings.metadata))):
        detail = f"No document of the sample has {listed(unused)}."
        yield Finding("fields", "warning", detail, f"Correct `metadata`. There are: {listed(others - {*unused})}.")
    if found := set(fields.values()) - set(missing.values()):
        yield Finding("fields", "ok", f"Found {listed(found)}.")
