"""Uses the recipe as an application would."""

import json
import sys

from recipe import report_rating, retriever


def ids(passages):
    return [passage.metadata["_id"] for passage in passages]


before = retriever(sys.argv[1], "ana").invoke("leave")
report_rating("ana", before[3], 10)
after = [ids(retriever(sys.argv[1], user).invoke("leave")) for user in ("ana", "bo")]
print(json.dumps([ids(before), ids(before)[3], *after]))
