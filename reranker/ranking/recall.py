"""Documents that colleagues found useful for a query, whether or not its words are in them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import sqrt

from reranker.ranking.records import USEFUL_DOCS, Read, listing

COVERAGE = 0.75  # The share of the query's terms that a document must have been useful for.
USEFUL_VISITS = 1.5  # Training has already left out what fewer than three people stand behind.


def useful_documents(terms: Sequence[str], read: Read) -> list[str]:
    """The documents to add for some terms, best first: by their useful visits, each times its query's likeness."""
    strength: dict[str, float] = defaultdict(float)
    covered: Counter[str] = Counter()
    for record in read([USEFUL_DOCS + term for term in terms]) if terms else ():
        for doc, weight in listing(record).items():
            strength[doc] += weight / sqrt(len(terms))
            covered[doc] += 1
    fitting = [doc for doc in strength if covered[doc] >= COVERAGE * len(terms) and strength[doc] >= USEFUL_VISITS]
    return sorted(fitting, key=strength.__getitem__, reverse=True)
