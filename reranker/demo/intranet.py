"""The documents, people, tasks and habits of Larkfield, a fictional company."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

SHOWCASE_QUERY, SHOWCASE_PEOPLE = "release", ("priya", "amara")  # The query means something else to each of them.


class Need(msgspec.Struct, frozen=True):
    queries: list[str]
    useful: list[str]  # The documents that meet it, best first.

    def worth(self, doc: str) -> float:
        """From 0 for a document that is no help to 1 for the best."""
        return 1 - 0.15 * self.useful.index(doc) if doc in self.useful else 0.0


class Habits(msgspec.Struct, frozen=True):
    everyday: list[Need]
    workload: dict[str, dict[str, float]]  # Each person's searches on a working day, by task.
    needs: dict[str, list[Need]]  # By task.


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


DOCUMENTS = _read("documents.toml")["documents"]
PEOPLE, TASKS = ({each["id"]: each for each in _read("staff.toml")[kind]} for kind in ("people", "tasks"))
HABITS = msgspec.convert(_read("habits.toml"), Habits)
USUAL_TASKS = {user: max(load, key=load.__getitem__) for user, load in HABITS.workload.items()}
