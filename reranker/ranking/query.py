"""A query's terms, with an unfinished last word completed from what people have asked before."""

from collections.abc import Mapping

from reranker.core.text import Analyser, words

MAX_TERMS = 32


def query_terms(query: str, analyser: Analyser, completions: Mapping[str, str]) -> list[str]:
    """The terms to rank a query by.

    `completions` maps the start of a word to the word, alone ("parent") or after another ("parental le").
    """
    typed = words(query)
    if typed and not query[-1].isspace():
        typed[-1] = completions.get(" ".join(typed[-2:])) or completions.get(typed[-1], typed[-1])
    return analyser.terms(typed)[:MAX_TERMS]
