"""What the names that sites give to actions mean. Any word of a name counts: result_click, addToCart."""

import re
from typing import Any

_VISITS = {"click", "clicked", "clickthrough", "open", "view", "watch", "read", "cart", "purchase", "dwell"}
_FLAGS = {"bookmark": "bookmarked", "save": "saved", "download": "saved", "print": "printed"}
_NO_VISITS = {"hover", "remove", "impression", "impressions", "shown", "skip", "hide", "dislike", "dismiss"}


def words_of(action: Any) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(action))}


def is_no_visit(action: Any) -> bool:
    """Whether the name says that a result was only listed, or was turned down."""
    return action is not None and not _NO_VISITS.isdisjoint(words_of(action))


def is_visit(action: Any) -> bool:
    return not is_no_visit(action) and not words_of(action).isdisjoint({*_VISITS, *_FLAGS})


def flags_of(action: Any) -> dict[str, Any]:
    return {_FLAGS[word]: True for word in words_of(action) & _FLAGS.keys()}
