"""The data files, fitted to the settings."""

import json
from importlib.resources import files
from typing import Any

from reranker.core.settings import Settings
from reranker.core.text import ENGLISH_STOP_WORDS

# Those of our languages that every supported server can stem. The others are indexed as whole words.
STEMMED = frozenset(
    "arabic armenian basque catalan danish dutch english estonian finnish french german greek hindi hungarian "  # noqa: SIM905
    "indonesian irish italian lithuanian norwegian portuguese romanian russian spanish swedish turkish".split()
)
FIELD_TYPES = {"number": "double", "date": "date"}


def search_template() -> str:
    return _read("search.mustache")


def document_index(settings: Settings) -> dict[str, Any]:
    """The settings and mappings of an index for documents."""
    index: dict[str, Any] = json.loads(_read("documents.json"))
    filters: dict[str, Any] = {}
    if settings.language == "english":
        filters["possessives"] = {"type": "stemmer", "language": "possessive_english"}
        filters["stop_words"] = {"type": "stop", "stopwords": sorted(ENGLISH_STOP_WORDS)}
    if settings.language in STEMMED:
        filters["stems"] = {"type": "stemmer", "language": settings.language}
    analysis = index["settings"]["analysis"]
    analysis["filter"] = filters
    analysis["analyzer"]["default"]["filter"] += filters

    usual = index["mappings"]["properties"]
    index["mappings"]["properties"] = {
        **{name: {"type": FIELD_TYPES.get(str(kind), "keyword")} for name, kind in settings.metadata.items()},
        **({settings.id_field: {"type": "keyword"}} if settings.id_field else {}),
        **{getattr(settings, f"{name}_field"): mapping for name, mapping in usual.items()},
    }
    return index


def _read(name: str) -> str:
    return files("es_setup").joinpath(name).read_text("utf-8")
