"""`filter_path`. The cluster does the filtering, but is asked to keep what we need, which is then taken out again."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from reranker.proxy.parsing import PassThrough
from reranker.service.search.paging import Verdict

Path = Sequence[str]

_NEEDED = [("hits", "hits", member) for member in ("_index", "_id", "_score")]
_OURS = [("hits", "hits", "_rerank_score"), *(("reranker", member) for member in Verdict.__struct_fields__)]
_MAX_SEGMENTS = 16


class FilterPath:
    def __init__(self, patterns: str, multi: bool) -> None:
        given = [pattern for pattern in map(str.strip, patterns.split(",")) if pattern]
        self._includes = [pattern.split(".") for pattern in given if not pattern.startswith("-")]
        self._excludes = [pattern[1:].split(".") for pattern in given if pattern.startswith("-")]
        if "\\" in patterns or any("" in each or len(each) > _MAX_SEGMENTS for each in self._includes + self._excludes):
            raise PassThrough("unsupported")
        within = ("responses",) if multi else ()
        needed = [(*within, *path) for path in ([("status",), *_NEEDED] if multi else _NEEDED)]
        if any(_covers(pattern, path) for pattern in self._excludes for path in needed):
            raise PassThrough("unsupported")
        added = [path for path in needed if not self.keeps(path)]
        self.widened = ",".join([*given, *map(".".join, added)])
        self._unwanted = added + [(*within, *path) for path in _OURS if not self.keeps((*within, *path))]

    def keeps(self, path: Path) -> bool:
        included = not self._includes or any(_covers(pattern, path) for pattern in self._includes)
        return included and not any(_covers(pattern, path) for pattern in self._excludes)

    def narrow(self, reply: dict[str, Any]) -> None:
        for path in self._unwanted:
            _remove(reply, path)


def _covers(pattern: Path, path: Path) -> bool:
    """Whether the pattern matches the path or an object that holds it. `**` stands for any number of levels."""
    if not (pattern and path):
        return not pattern
    if pattern[0] == "**":
        return _covers(pattern[1:], path) or _covers(pattern, path[1:])
    stars_only = pattern[0].replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(path[0], stars_only) and _covers(pattern[1:], path[1:])


def _remove(node: Any, path: Path) -> bool:
    """Whether that has emptied the node. The cluster leaves out what its filter has emptied, and so do we."""
    if not node:
        return False
    if isinstance(node, list):
        node[:] = [item for item in node if not _remove(item, path)]
    elif path[0] in node and (len(path) == 1 or _remove(node[path[0]], path[1:])):
        del node[path[0]]
    return not node
