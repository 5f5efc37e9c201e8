"""The terms of the log's queries, with unfinished last words completed from what several people have typed."""

from collections.abc import Collection

import numpy as np

from reranker.core.garbage import no_garbage_collection
from reranker.core.text import Analyser, words
from reranker.ranking.query import query_terms
from reranker.training.sparse import Array, Matrix, Numbering, counted, row_of_entries, sum_by
from reranker.training.weights import LEAST_PEOPLE

COMPLETED_PHRASES = 10_000


@no_garbage_collection()
def analyse_queries(
    queries: list[str], typists: Matrix, vocabulary: Collection[str], language: str
) -> tuple[dict[str, str], list[str], Matrix, Array]:
    """The completions, some terms, how often each occurs in each distinct bag of terms, and each query's bag.

    `typists` is query by person, and `vocabulary` holds the documents' terms.
    """
    analyser, bags, terms = Analyser(language), Numbering(), Numbering()
    known = set(vocabulary) or {term for query in queries for term in analyser(query)}
    completions = _completions(_common_phrases(queries, typists), analyser, known)
    bag = np.array([bags[tuple(sorted(query_terms(query, analyser, completions)))] for query in queries], np.int32)
    counts = counted(terms.lists(bags))
    return completions, list(terms), counts, bag


def _common_phrases(queries: list[str], typists: Matrix) -> list[tuple[str, str]]:
    """Each word, alone and after the word before it, from the commonest down.

    A completion shows in explanations, so only a phrase that several people have typed is listed.
    """
    numbers = Numbering([""])
    typed = numbers.lists(map(words, queries))
    query, word = row_of_entries(typed), typed.indices.astype(np.int64)
    follows = np.flatnonzero(np.diff(query) == 0) + 1
    query, phrase = np.append(query[follows], query), np.append(word[follows - 1] * len(numbers) + word[follows], word)
    order = np.argsort(query, kind="stable")
    phrases, first, phrase, counts = np.unique(phrase[order], True, True, True)
    people = np.diff((sum_by(phrase, query[order], 1, (len(phrases), len(queries))) @ typists).indptr)
    commonest, names = np.lexsort((first, -counts)), list(numbers)
    pairs = np.divmod(phrases[commonest[people[commonest] >= LEAST_PEOPLE]], len(names))
    return [(names[before], names[word]) for before, word in zip(*pairs, strict=True)]


def _completions(phrases: list[tuple[str, str]], analyser: Analyser, vocabulary: set[str]) -> dict[str, str]:
    """For the start of each often asked word, alone and after the word before it, the likeliest whole word."""

    def is_word(text: str) -> bool:
        return all(term in vocabulary for term in analyser.word_terms(text))

    asked, completions = set(phrases), dict[str, str]()
    for before, word in phrases[:COMPLETED_PHRASES]:
        if len(analyser.word_terms(word)) == 1 and is_word(word):
            for start in (word[:length] for length in range(1 if before else 3, min(len(word), 16))):
                # A start that is a word itself stays one, unless it is so short that the word before says more.
                if not is_word(start) or (len(start) <= 2 and not start.isdigit() and (before, start) not in asked):
                    completions.setdefault(f"{before} {start}".lstrip(), word)
    return completions
