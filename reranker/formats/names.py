"""Matches a file's columns, or JSON members, to our fields by name."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping

from reranker.formats.problems import Fatal, quoted

_LONGEST_NAME = 40


def plain(name: str) -> str:
    """Drop case and punctuation, so that `User ID`, `user_id` and `userId` are equal."""
    return re.sub(r"[\W_]+", "", name).casefold()


class Names:
    """Our fields, each with the names that it may go by, best first. `columns` holds the --column flags."""

    def __init__(self, aliases: Mapping[str, Iterable[str]], columns: Mapping[str, str]) -> None:
        self._columns = columns
        self._unseen = {plain(theirs): ours for ours, theirs in columns.items() if theirs}
        self._spellings: dict[str, list[str]] = {}
        for ours in dict.fromkeys([*aliases, *columns]):
            usual = [name for name in map(plain, [ours, *aliases.get(ours, ())]) if name not in self._unseen]
            theirs = columns.get(ours)
            self._spellings[ours] = usual if theirs is None else [plain(theirs), *usual] if theirs else []
        self.known = {name for names in self._spellings.values() for name in names}

    def match(self, keys: Iterable[str]) -> dict[str, str]:
        """Find the key that holds each field. Where two read alike, as `id` and `_id` do, the field's own name wins."""
        found = {plain(key): key for key in sorted(keys, key=self._spellings.__contains__)}
        for name in found.keys() & self._unseen.keys():
            del self._unseen[name]
        present = {ours: [name for name in names if name in found] for ours, names in self._spellings.items()}
        return {ours: found[names[0]] for ours, names in present.items() if names}

    def unknown(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if plain(key) not in self.known]

    def unsettled(self, fields: Iterable[str], matched: Collection[str]) -> list[str]:
        """Those of the fields that were not found, and that no --column flag mentions."""
        return [field for field in fields if field not in matched and field not in self._columns]

    def is_given(self, field: str) -> bool:
        """Whether a flag names the field's column."""
        return bool(self._columns.get(field))

    def check_spelling(self, unknown: Iterable[str], missing: Iterable[str]) -> None:
        """Refuse a key that is nearly the name of a field which would otherwise stay empty."""
        fields = {name: field for field in missing for name in self._spellings[field]}
        for key in unknown:
            if len(name := plain(key)) > _LONGEST_NAME:
                continue
            swapped = [other for other in fields if other[0] == name[:1] and sorted(other) == sorted(name)]
            for other in swapped or difflib.get_close_matches(name, fields, n=1, cutoff=0.8):
                field = fields[other]
                raise Fatal(
                    f"{quoted(key)} is not a field, but looks like `{field}`",
                    f"If it is, pass --column {quoted(f'{field}={key}')}; if not, --column {field}=",
                )

    def unseen_column(self, nested: Iterable[str] = ()) -> Fatal | None:
        """Return a problem if a flag names a column that no record had, not even at the end of a `nested` path."""
        for name in self._unseen.keys() - {plain(path.rpartition(".")[2]) for path in nested}:
            ours = self._unseen[name]
            return Fatal(f"there is no column {quoted(self._columns[ours])}", f"Check --column {ours}=...")
        return None


def no_column(field: str, candidates: Iterable[str], required: bool = False) -> Fatal:
    remedy = f"Pass --column {field}=THEIRS" + ("" if required else f", or --column {field}= if there is none")
    return Fatal(f"no `{field}` among {', '.join(map(quoted, list(candidates)[:30])) or 'the fields'}", remedy)
