"""The index that we create for documents. Its analysis finds what `reranker.core.text` finds, and needs no plugin."""

import json
import unicodedata
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from reranker.core.settings import Settings
from reranker.core.text import BREAK_HINTS, CJK, ELISION, ENGLISH_STOP_WORDS, OPTIONAL_MARKS, SIGNS, UNSPACED, fold

FIELD_TYPES = {"number": "double", "date": "date"}
# Those of our languages that every supported server can stem. The others are indexed as whole words.
STEMMED = frozenset(
    "arabic armenian basque catalan danish dutch english estonian finnish french german greek hindi hungarian "  # noqa: SIM905
    "indonesian irish italian lithuanian norwegian portuguese romanian russian spanish swedish turkish".split()
)
# What the built-in filters do not fold: Greek to Sinhala, kana, and the ligatures that come out of PDF files.
_MAPPED = (*range(0x370, 0xE00), *range(0x3040, 0x3100), *range(0xFB00, 0xFB50), *range(0xFE80, 0xFF00))
_MAPPED_SIGNS = "\u2019\u02bc♯\uff03\uff0b\uff0e"

_INVISIBLE = r"\p{Cf}\u034f\ufe00-\ufe0f"
_TRAILING = rf"[\p{{M}}\uff9e\uff9f{_INVISIBLE}]{{0,8}}+"  # What belongs to the letter before it.
_CJK_LETTER = rf"(?:[{CJK}\uff70]{_TRAILING})"
_UNSPACED_LETTER = rf"(?:[[{UNSPACED}]&&\p{{L}}]{_TRAILING})"
_LETTER = rf"[\p{{L}}\p{{N}}&&[^{CJK}{UNSPACED}]]"
_WORD = rf"\.net(?![a-z])|{_LETTER}[{_LETTER}\p{{M}}{_INVISIBLE}]{{0,254}}+{SIGNS}"
_STOP_WORD = "|".join(sorted(ENGLISH_STOP_WORDS))
# Without ICU's dictionaries, a word of Thai, Lao, Khmer or Burmese is found by its overlapping runs of letters.
_RUN = 4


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


def analysis(language: str) -> dict[str, Any]:
    """The `analysis` settings. As in our own analyser, a document gives more terms than a query does."""
    char_filters: dict[str, Any] = {"spellings": {"type": "mapping", "mappings": list(_spellings())}}
    filters: dict[str, Any] = {
        "parts": {"type": "pattern_capture", "preserve_original": True, "patterns": list(_parts())},
        "unmarked": _replace(f"{OPTIONAL_MARKS}|[{_INVISIBLE}]", ""),
        "dot_net": _replace(r"^\.net$", "dotnet"),
    }
    folding = ["cjk_width", "lowercase", "unmarked", "asciifolding", "decimal_digit", "dot_net"]
    indexing, searching, before_searching = ["parts", *folding], [*folding], ["spellings"]

    if language == "english":
        # Stop words are indexed as `who#`. A query drops them, unless it has no other words and so asks for `who#`.
        other_word = rf"\b(?!(?:{_STOP_WORD})\b)\w"
        char_filters["only_stop_words"] = _replace(rf"(?isU)(?:\G(?!^)|^(?!.*?{other_word}))(\W*+\w++)", "$1#")
        filters["marked_stop_words"] = _replace(f"^({_STOP_WORD})$", "$1#")
        filters["stop_words"] = {"type": "stop", "stopwords": sorted(ENGLISH_STOP_WORDS)}
        indexing += ["marked_stop_words"]
        searching += ["stop_words"]
        before_searching += ["only_stop_words"]
    if language in STEMMED:
        filters["stems"] = {"type": "stemmer", "language": language}
        indexing += ["stems"]
        searching += ["stems"]

    return {
        "char_filter": char_filters,
        "tokenizer": {"document_words": _tokenizer(is_query=False), "query_words": _tokenizer(is_query=True)},
        "filter": filters,
        "analyzer": {
            "default": {"char_filter": ["spellings"], "tokenizer": "document_words", "filter": indexing},
            "default_search": {"char_filter": before_searching, "tokenizer": "query_words", "filter": searching},
        },
    }


def _tokenizer(is_query: bool) -> dict[str, Any]:
    """Split text into words and overlapping runs. Each is captured in a lookahead, so the next can start inside it."""
    runs, steps = [], []
    for letter, length in (_CJK_LETTER, 2), (_UNSPACED_LETTER, _RUN):
        runs.append(f"{letter}{{1,{length}}}+")
        # A query's last run ends it. A document goes on to the shorter ones, since a query may be that short.
        steps.append(f"{letter}{{1,{length}}}+(?!{letter})|{letter}" if is_query else letter)
    pattern = f"(?i){ELISION}|(?=({'|'.join([*runs, _WORD])}))(?:{'|'.join([*steps, _WORD])})"
    return {"type": "pattern", "pattern": pattern, "group": 1}


def _parts() -> Iterator[str]:
    """The starts of a document's runs, and the pieces of a word with a break hint."""
    yield f"^({_CJK_LETTER})"
    yield from (f"^({_UNSPACED_LETTER}{{{length}}})" for length in range(1, _RUN))
    yield f"([^{BREAK_HINTS}]++)"


def _spellings() -> Iterator[str]:
    """Rules that fold a character as we do, whether it is written whole or as a letter and a mark."""
    for character in (*map(chr, _MAPPED), *_MAPPED_SIGNS):
        folded = fold(character)
        for spelling in dict.fromkeys([character, unicodedata.normalize("NFD", character)]):
            if folded != spelling.lower() and " " not in folded and spelling[0].isalpha() | (folded in "'#+."):
                yield f"{_escaped(spelling)} => {_escaped(folded)}"


def _escaped(text: str) -> str:
    return "".join(f"\\u{ord(character):04x}" for character in text)


def _replace(pattern: str, replacement: str) -> dict[str, str]:
    return {"type": "pattern_replace", "pattern": pattern, "replacement": replacement}
