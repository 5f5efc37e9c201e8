"""Decides which collection each index and name stands for. A collection outlasts its indices and aliases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import get_args

import msgspec
from msgspec.structs import replace

from reranker.core.documents import document_key
from reranker.core.events import digest
from reranker.core.settings import Part, Settings

Aliases = Mapping[str, Sequence[str]]  # Those of each index or data stream, the most fitting name first.
Schema = dict[Part, tuple[str, ...]]

_BACKING_INDEX = re.compile(r"(?P<cluster>.+:)?\.ds-(?P<stream>.+?)(?:-\d{4}\.\d\d\.\d\d)?-\d{6}")
_INDEX_NAME = re.compile(r'[^-_+\\/*?"<>|,#\sA-Z][^\\/*?"<>|,#\sA-Z]*')


class Register(msgspec.Struct, frozen=True, omit_defaults=True):
    """What has been settled about collections. The journal keeps it, so that every worker and every run agrees."""

    names: dict[str, str] = {}  # The collection of each index, alias, collection and moved collection.
    unnamed: str | None = None  # The collection of the stored events that name none.
    placeholders: list[str] = []  # Former values of `index` that no index ever had. They mean `unnamed`.

    def moved(self, old: str, new: str) -> "Register":
        names = {name: new if collection == old else collection for name, collection in self.names.items()}
        return replace(self, names=names | {old: new, new: new}, unnamed=new if self.unnamed == old else self.unnamed)


class Naming:
    """The collections, as the settings, the register and one reading of the aliases give them.

    An index's collection is the first of these that there is:

    1. that of a pattern in the `collections` setting that fits its name, its data stream or one of its aliases;
    2. that of a registered alias that points to it alone, as after a reindex;
    3. the one that it is registered in;
    4. the default collection, if `index` fits one of its names and `unlearned_collections` has none of them;
    5. a new one, named after an alias that points to it alone, or else after itself. A data stream counts as one index.
    """

    def __init__(self, settings: Settings, aliases: Aliases, register: Register) -> None:
        self._settings, self.aliases, self.register = settings, aliases, register
        self._behind: dict[str, list[str]] = defaultdict(list)
        for index, names in aliases.items():
            for name in names:
                self._behind[name].append(index)
        self.resolve, self.schema = lru_cache(1024)(self._resolve), lru_cache(1024)(self._schema)

        members = [index for index in aliases if self._is_searched(index)] or [settings.index]
        first, *others = set(map(self._settled, members))
        self.default = first if first and not others else register.names.get(settings.index, settings.index)
        self.unnamed = register.unnamed or self.default
        barred = [each for name in settings.unlearned_collections for each in (name, *self.behind(name))]
        self.unlearned = frozenset(map(self.resolve, barred))

    def of_index(self, index: str | None) -> str:
        if not index:
            return self.default
        if collection := self._settled(index):
            return collection
        if self._is_searched(index) and not {*self._names_of(index)} & {*self._settings.unlearned_collections}:
            return self.default
        whole = _stream(index) or index
        name = [*self._own_aliases(whole), whole][0]
        # A caller of POST /_rerank may give any name, and the journal must be able to read its searches back.
        return name if len(name) <= 255 and "/" not in name else digest(name.encode())

    def key(self, collection: str | None, id: str) -> str:
        """The key of a document that a request names. Without a collection it is in the default one."""
        return document_key(self.resolve(collection) if collection else self.default, id)

    def behind(self, alias: str) -> Sequence[str]:
        return self._behind.get(alias, ())

    def indices(self, collection: str) -> list[str]:
        """The names and patterns to search for a collection. They may cover more, so check the keys of the hits."""
        settings = self._settings
        given = [pattern for pattern, name in settings.collections.items() if self.resolve(name) == collection]
        given += [settings.index] if collection == self.default else []
        names = [name for name, its in self.register.names.items() if its == collection] or [collection]
        # By alias where there is one, since the index that a reindex replaced is out of date.
        names = [name for name in names if name in self._behind] or ([] if given else names)
        # Anyone who reports a visit can name a collection, so it is not taken for a pattern or for the journal.
        names = [name for name in names if is_index_name(name) and not name.startswith(settings.journal_indices)]
        return list(dict.fromkeys(given + names))

    def is_certain(self, index: str) -> bool:
        """Whether there is such an index for sure. Others are registered only once they have evidence."""
        return index == self._settings.index or bool(self._aliases_of(index))

    def registering(self, indices: Iterable[str]) -> Register:
        """The register, once it holds these indices and the aliases that their collections are to follow."""
        register = self.register
        for index in indices:
            name, collection, aliases = _stream(index) or index, self.of_index(index), self._own_aliases(index)
            if (former := register.names.get(name, collection)) != collection:
                members = {member for member, its in register.names.items() if its == former}
                register = register.moved(former, collection) if members <= {name, *aliases} else register
            # An alias added beside one that is followed already may be meant for other indices later.
            is_followed = any(register.names.get(alias) == collection for alias in self._behind)
            followed = [] if is_followed else aliases
            followed += [alias for alias in self._aliases_of(index) if alias == self._settings.index]
            names = dict.fromkeys([name, collection, *followed], collection)
            register = replace(register, names=names | register.names)
        return register

    def _resolve(self, name: str | None) -> str:
        """The collection that an event means by a name: a collection's, an index's, an alias's, or none."""
        if name is None:
            return self.unnamed
        if name in self.register.names:
            return self.register.names[name]
        if name == self._settings.index:
            return self.default
        indices = self._behind.get(name, [name])
        if indices == [name] and name in self.register.placeholders:
            return self.unnamed
        return self.of_index(indices[0]) if len(indices) == 1 else name

    def _schema(self, index: str | None) -> Schema:
        """The fields that may hold each part of a document in this index."""
        names = [self.of_index(index), *(self._names_of(index) if index else [self._settings.index])]

        def is_ours(pattern: str) -> bool:
            return any(fnmatchcase(name, pattern) for name in names)

        return {part: self._settings.fields(part, is_ours) for part in get_args(Part)}

    def _settled(self, index: str) -> str | None:
        """The collection that the first three rules give an index, if any."""
        registered = self.register.names
        for pattern, collection in self._settings.collections.items():
            if any(fnmatchcase(name, pattern) for name in self._names_of(index)):
                return registered.get(collection, collection)
        own = registered.get(_stream(index) or index)
        followed = [registered[alias] for alias in self._own_aliases(index) if alias in registered]
        return followed[0] if followed and own not in followed else own

    def _is_searched(self, index: str) -> bool:
        patterns = self._settings.index.split(",")
        return any(fnmatchcase(name, pattern) for name in self._names_of(index) for pattern in patterns)

    def _names_of(self, index: str) -> list[str]:
        return [index, _stream(index) or index, *self._aliases_of(index)]

    def _aliases_of(self, index: str) -> Sequence[str]:
        """The cluster lists a data stream's aliases under the stream, and not under its backing indices."""
        return [*self.aliases.get(index, ()), *self.aliases.get(_stream(index) or "", ())]

    def _own_aliases(self, index: str) -> list[str]:
        return [alias for alias in self._aliases_of(index) if len(self._behind[alias]) == 1]


def is_index_name(name: str) -> bool:
    """Whether this can only mean one index or alias."""
    return _INDEX_NAME.fullmatch(name) is not None and name not in (".", "..")


def _stream(index: str) -> str | None:
    """The data stream that an index backs, if any."""
    found = _BACKING_INDEX.fullmatch(index)
    return found and f"{found['cluster'] or ''}{found['stream']}"
