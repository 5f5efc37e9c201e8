"""The optional people file: what to call people and tasks, which groups people are in, and where their names link."""

from pathlib import Path
from typing import Annotated

import msgspec

from reranker.core.errors import InvalidInput
from reranker.core.events import Groups, Name

Link = Annotated[str, msgspec.Meta(pattern="^(https?://|mailto:)")]


class Colleague(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Name
    name: str
    role: str | None = None
    url: Link | None = None
    groups: Groups = []


class Task(msgspec.Struct, frozen=True):
    id: Name
    name: str


class Directory(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    people: list[Colleague] = []
    tasks: list[Task] = []


def read_directory(path: Path | None) -> Directory:
    if not path:
        return Directory()
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".json":
            return msgspec.json.decode(text, type=Directory)
        return msgspec.toml.decode(text, type=Directory)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InvalidInput(f"Cannot use the people file {path}: {error}") from error
