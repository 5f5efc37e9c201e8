"""The index that we create for documents, fitted to the settings."""

import json
from importlib.resources import files
from typing import Any

from reranker.core.settings import Settings
from reranker.engines.analysis import analysis

FIELD_TYPES = {"number": "double", "date": "date"}


def document_index(settings: Settings) -> dict[str, Any]:
    """The settings and mappings of an index for documents."""
    index: dict[str, Any] = json.loads(files("reranker.engines").joinpath("documents.json").read_bytes())
    index["settings"]["analysis"] |= analysis(settings.language)

    usual, is_default = index["mappings"]["properties"], settings.index.__eq__
    index["mappings"]["properties"] = {
        **{name: {"type": FIELD_TYPES.get(str(kind), "keyword")} for name, kind in settings.metadata.items()},
        **{name: {"type": "keyword"} for name in settings.fields("id", is_default) if name != "_id"},
        **{name: mapping for part, mapping in usual.items() for name in settings.fields(part, is_default)},
    }
    return index
