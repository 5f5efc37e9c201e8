"""The data files, fitted to the settings."""

import json
from importlib.resources import files
from typing import Any

from es_setup.analysis import analysis
from reranker.core.settings import Settings

FIELD_TYPES = {"number": "double", "date": "date"}


def search_template() -> str:
    return _read("search.mustache")


def document_index(settings: Settings) -> dict[str, Any]:
    """The settings and mappings of an index for documents."""
    index: dict[str, Any] = json.loads(_read("documents.json"))
    index["settings"]["analysis"] |= analysis(settings.language)

    usual, is_default = index["mappings"]["properties"], settings.index.__eq__
    index["mappings"]["properties"] = {
        **{name: {"type": FIELD_TYPES.get(str(kind), "keyword")} for name, kind in settings.metadata.items()},
        **{name: {"type": "keyword"} for name in settings.fields("id", is_default) if name != "_id"},
        **{name: mapping for part, mapping in usual.items() for name in settings.fields(part, is_default)},
    }
    return index


def _read(name: str) -> str:
    return files("es_setup").joinpath(name).read_text("utf-8")
