"""The analyser: text in, terms out. Learning and the embedded engine share it, and our cluster indices mirror it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import regex
import Stemmer

LANGUAGES = frozenset(Stemmer.algorithms()) - {"porter"}

# "it" and "us" are left out: at work they are a department and a country.
ENGLISH_STOP_WORDS = frozenset(
    "a about an and any are as at be been but by can could did do does for from had has have how i if in into is its "  # noqa: SIM905
    "me my of on or our s should so than that the their there these they this to was we were what when where which "
    "who why will with would you your".split()
)

# These pieces of pattern mean the same to Java, so that a cluster can be given them.
CJK = r"\p{IsHan}\p{IsHiragana}\p{IsKatakana}\p{IsHangul}\u30fc"
UNSPACED = r"\p{IsThai}\p{IsLao}\p{IsKhmer}\p{IsMyanmar}"
SIGNS = r"(?:\+\+|#(?![\p{L}\p{N}]))?"  # C++ and C#.
ELISION = (  # The articles and pronouns that French, Italian and Catalan join to the next word: l'allocation.
    r"\b(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|(?:a|da|de|ne|que|su)ll|quest|un)'(?=[aeiouyh])"
)
OPTIONAL_MARKS = (  # Accents, and vowel points that writers may leave out. In other scripts a mark is part of a letter.
    r"(?<=[\p{IsLatin}\p{IsGreek}\p{IsArabic}\p{IsHebrew}\p{IsSyriac}])\p{M}+"
    r"|(?<=\p{IsCyrillic})[\u0300\u0301]|(?<=\u0435)\u0308"
)
BREAK_HINTS = r"\u200b\u200c"  # The zero-width space and non-joiner, where others write a space or nothing.

# Letters that Unicode keeps apart but people type for one another, and signs that would otherwise join a word.
_VARIANTS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
_VARIANTS |= {"\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643", "\u0629": "\u0647", "\u0671": "\u0627"}
_VARIANTS |= {"\u0640": "", "\u2019": "'", "\u02bc": "'", "♯": "#"}
_VARIANTS |= {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}  # Thai and Lao vowels, which NFKD takes apart.

_VARIANT = re.compile("|".join(_VARIANTS))
_TRADE_MARKS = re.compile("[™℠]")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
_OPTIONAL_MARKS = regex.compile(OPTIONAL_MARKS)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ELISION = re.compile(ELISION)
_DOT_NET = re.compile(r"\.net(?![a-z])")
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{CJK}{UNSPACED}]]"
_UNSPACED_RUN = rf"[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]+"
_WORD = regex.compile(rf"[{CJK}]+|{_UNSPACED_RUN}|{_LETTER}[{_LETTER}\p{{M}}]*{SIGNS}", regex.V1)
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#(?![a-z0-9]))?")
_HINTED_WORD = regex.compile(rf"\m[\w--[{BREAK_HINTS}]]++(?:[{BREAK_HINTS}]++[\w--[{BREAK_HINTS}]]++)+", regex.V1)
_BREAK_HINT = re.compile(f"[{BREAK_HINTS}]")
_find_unspaced = regex.compile(f"[{UNSPACED}]").search
_is_cjk = regex.compile(f"[{CJK}]").match


def fold(text: str) -> str:
    """One spelling for the many ways to write the same words: case, accents, widths, digits, invisible characters."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", _TRADE_MARKS.sub(" ", text)).casefold()
    text = _VARIANT.sub(lambda variant: _VARIANTS[variant[0]], _INVISIBLE.sub("", text))
    text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _OPTIONAL_MARKS.sub("", text))
    return unicodedata.normalize("NFC", text)


def words(text: str) -> list[str]:
    """The folded words of a text. A run of Chinese, Japanese or Korean counts as one."""
    text = _DOT_NET.sub(" dotnet ", fold(text))
    if "'" in text:
        text = _ELISION.sub("", text)
    if text.isascii():
        return _ASCII_WORD.findall(text)
    runs: list[str] = _WORD.findall(text)
    return [word for run in runs for word in _by_dictionary(run)] if _find_unspaced(text) else runs


def _by_dictionary(run: str) -> list[str]:
    """Thai, Lao, Khmer and Burmese put no spaces between words, so ICU's dictionaries must find them."""
    if not _find_unspaced(run):
        return [run]
    from icu4py.breakers import WordBreaker  # Most sites never need it.

    return list(WordBreaker(run, "th"))


class Analyser:
    """Turns words into terms: stems without the stop words, and overlapping pairs of Chinese, Japanese or Korean.

    A text made only of stop words keeps them, in capitals so that they differ from every stem.

    >>> Analyser()("Who leaves?"), Analyser()("who")
    (['leav'], ['WHO'])
    """

    def __init__(self, language: str = "english") -> None:
        english = language == "english"
        self._stem = Stemmer.Stemmer("porter" if english else language, 0).stemWord
        self._stop_words = ENGLISH_STOP_WORDS if english else frozenset()
        self.word_terms = lru_cache(maxsize=100_000)(self._word_terms)
        self._word_index_terms = lru_cache(maxsize=100_000)(self._index_terms)

    def __call__(self, text: str) -> list[str]:
        return self.terms(words(text))

    def terms(self, words: Sequence[str]) -> list[str]:
        return [term for terms in map(self.word_terms, words) for term in terms] or [word.upper() for word in words]

    def index_terms(self, text: str) -> list[str]:
        """Every term by which a query should find the text.

        That includes its stop words, its single Chinese characters, and the parts of a word with a break hint.
        """
        if _BREAK_HINT.search(text):
            text += " " + _BREAK_HINT.sub(" ", " ".join(_HINTED_WORD.findall(text)))
        return [term for terms in map(self._word_index_terms, words(text)) for term in terms]

    def _word_terms(self, word: str) -> tuple[str, ...]:
        if _is_cjk(word):
            return tuple(word[i : i + 2] for i in range(max(1, len(word) - 1)))
        return () if word in self._stop_words else (self._stem(word) or word,)

    def _index_terms(self, word: str) -> tuple[str, ...]:
        characters = word if len(word) > 1 and _is_cjk(word) else ""
        return (*self._word_terms(word), *characters) or (word.upper(),)
