"""The analyser: text in, terms out."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

LANGUAGES = frozenset(Stemmer.algorithms()) - {"porter"}

# "it" and "us" are left out: at work they are a department and a country.
ENGLISH_STOP_WORDS = frozenset(
    "a about an and any are as at be been but by can could did do does for from had has have how i if in into is its "  # noqa: SIM905
    "me my of on or our s should so than that the their there these they this to was we were what when where which "
    "who why will with would you your".split()
)

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0e4e"  # Indic and Thai letters include marks, which \w leaves out.
_WORD = re.compile(rf"[{_CJK}]+|(?:[^\W_{_CJK}]|[{_VOWEL_SIGNS}])+(?:\+\+|#(?!\w))?")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#(?!\w))?")
_IS_CJK = re.compile(f"[{_CJK}]").match
_ACCENTS = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_BARRED_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def words(text: str) -> list[str]:
    """Runs of letters and digits, with case and accents folded. C++ and C# keep their signs."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", bare).translate(_BARRED_LETTERS))


class Analyser:
    """Stop-worded stems; Chinese, Japanese and Korean, which need no spaces, become overlapping pairs."""

    def __init__(self, language: str = "english") -> None:
        english = language == "english"
        self._stem = Stemmer.Stemmer("porter" if english else language, 0).stemWord
        self._stop_words = ENGLISH_STOP_WORDS if english else frozenset()
        self.word_terms = lru_cache(maxsize=100_000)(self._word_terms)

    def __call__(self, text: str) -> list[str]:
        return [term for terms in map(self.word_terms, words(text)) for term in terms]

    def _word_terms(self, word: str) -> tuple[str, ...]:
        if _IS_CJK(word):
            return tuple(word[i : i + 2] for i in range(max(1, len(word) - 1)))
        return () if word in self._stop_words else (self._stem(word) or word,)
