"""The documents, people and tasks of Larkfield, a fictional company."""

import tomllib
from importlib.resources import files
from typing import Any, NamedTuple


class Showcase(NamedTuple):
    """A query that means one thing to the first person and another to the second."""

    query: str
    people: tuple[str, str]


SHOWCASE = Showcase("release", ("priya", "amara"))


def documents() -> list[dict[str, str]]:
    """Each has an id, title, body, type, date and author. Most have a department and an audience."""
    return list(read_data("documents.toml")["documents"])


def people() -> list[dict[str, Any]]:
    """Each has an id, name, role and groups."""
    return list(read_data("staff.toml")["people"])


def tasks() -> list[dict[str, str]]:
    """Each has an id, name and description."""
    return list(read_data("staff.toml")["tasks"])


def usual_tasks() -> dict[str, str]:
    """The task that each person searches for most."""
    return {user: max(load, key=load.get) for user, load in read_data("habits.toml")["workload"].items()}


def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads(files("reranker.demo").joinpath(name).read_text(encoding="utf-8"))
