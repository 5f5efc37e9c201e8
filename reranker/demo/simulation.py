"""A simulated history: people with needs search, scan down the results, and linger on what helps."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import count
from random import Random
from typing import Any

from reranker.demo.intranet import HABITS, PEOPLE, Need

DAYS = 90
CANDIDATES = 30
SHOWN = 20
EVERYDAY_SEARCHES = 0.4  # For each person on a working day.
NAMES_TASK = 0.7
RATES = 0.25

Engine = Callable[[str], list[tuple[str, float]]]
Event = dict[str, Any]
Serve = Callable[[Event], Event]  # Given a search with its hits, the members that serving adds, such as `shown`.


class Simulation:
    def __init__(self, search: Engine, serve: Serve, seed: int) -> None:
        self.search, self.serve, self.random = cache(search), serve, Random(seed)
        self.ids = (f"demo-{seed}-{number}" for number in count(1))

    def events(self, now: datetime, days_ago: range) -> Iterator[Event]:
        """The searches and visits of the working days among these, oldest first."""
        morning = now.replace(hour=8, minute=0, second=0, microsecond=0)
        for opening in (morning - timedelta(days=days) for days in days_ago):
            if opening.weekday() < 5:
                yield from sorted(self._day(opening), key=lambda event: event["time"])

    def _day(self, opening: datetime) -> Iterator[Event]:
        for user, workload in HABITS.workload.items():
            for task, searches in [*workload.items(), (None, EVERYDAY_SEARCHES)]:
                needs = HABITS.needs[task] if task else HABITS.everyday
                weights = [1 / (rank + 2) for rank in range(len(needs))]
                for need in self.random.choices(needs, weights, k=self._around(searches)):
                    time = opening + timedelta(seconds=self.random.randrange(9 * 3600))
                    asker = {"user": user} | ({"task": task} if task and self._chance(NAMES_TASK) else {})
                    yield from self._pursue(need, asker, time)

    def _pursue(self, need: Need, asker: dict[str, str], time: datetime) -> Iterator[Event]:
        """Try one wording, and another if it led to nothing useful."""
        for query in self.random.sample(need.queries, 2):
            results = self.search(query)[:CANDIDATES]
            hits, scores = [doc for doc, _ in results], [score for _, score in results]
            search_id = next(self.ids)
            search: Event = {"type": "search", "id": search_id, "time": time, **asker, "query": query}
            search |= {"groups": PEOPLE[asker["user"]]["groups"], "hits": hits, "scores": scores}
            search |= self.serve(search)
            yield search

            helped = False
            for doc in self._clicks(need, search["shown"]):
                time += timedelta(seconds=self.random.randint(3, 12))
                signals = self._signals(need.worth(doc))
                visit = {"type": "visit", "id": next(self.ids), "time": time, "user": asker["user"]}
                yield visit | {"search": search_id, "doc": doc, **signals}
                time += timedelta(seconds=round(signals["dwell"]))
                helped |= doc in need.useful
            if helped:
                return
            time += timedelta(seconds=self.random.randint(10, 30))

    def _clicks(self, need: Need, shown: list[str]) -> Iterator[str]:
        """Lower hits are less often looked at, a few that won't help are opened anyway, and one that does may do."""
        for position, doc in enumerate(shown, start=1):
            if self._chance(position**-0.4) and self._chance(0.9 if doc in need.useful else 0.25 / position):
                yield doc
                if self._chance(0.4 * need.worth(doc)):
                    return

    def _signals(self, worth: float) -> Event:
        dwell = min(900.0, (7 + 70 * worth) * self.random.lognormvariate(0, 0.6))
        signals = {
            "dwell": round(dwell, 1),
            "scrolls": self._around(dwell / 8),
            "mouse_moves": self._around(5 + dwell / 2),
            "clicks": self._around(0.5 + worth),
            "copies": self._around(0.05 + 0.5 * worth),
            "bookmarked": self._chance(0.1 * worth),
            "printed": self._chance(0.03 * worth),
        }
        if self._chance(RATES):
            signals["rating"] = min(10, max(1, round(self.random.gauss(2.5 + 6.5 * worth, 1.2))))
        return signals

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _around(self, mean: float) -> int:
        """A count with this mean, from none to about twice it."""
        return int(self.random.uniform(0, 2 * mean) + self.random.random())
