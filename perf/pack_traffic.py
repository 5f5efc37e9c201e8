"""A pack's log and test queries in the place of a simulated world, for timing on real traffic."""

import gzip
import json
from collections.abc import Iterator
from functools import cached_property
from itertools import cycle
from pathlib import Path
from random import Random

from perf.bench import Bench
from perf.generate import Json


class PackTraffic:
    def __init__(self, pack: Path) -> None:
        self._pack = pack

    def documents(self) -> Iterator[Json]:
        return self._read("docs")

    def events(self) -> Iterator[Json]:
        return self._read("events")

    def requests(self, hits: int = 100, stream: int = 0) -> Iterator[Json]:
        """The test rows over and over, shuffled. A row with too few hits is filled up with other documents."""
        chance, rows, ids = Random(stream), list(self._read("test")), [document["id"] for document in self.documents()]
        chance.shuffle(rows)
        for row in cycle(rows):
            scores = dict(zip(row["hits"], row["scores"], strict=True))
            scores |= dict.fromkeys((id for id in chance.sample(ids, hits) if id not in scores), min(row["scores"]))
            asked = {name: row.get(name) for name in ("user", "task", "query")}
            yield asked | {"hits": [{"_id": id, "_score": score} for id, score in list(scores.items())[:hits]]}

    def _read(self, name: str) -> Iterator[Json]:
        with gzip.open(self._pack / f"{name}.jsonl.gz") as lines:
            yield from map(json.loads, lines)


class PackBench(Bench):
    def __init__(self, work: Path, pack: Path, rebuild: bool = False) -> None:
        super().__init__(work / pack.name, rebuild=rebuild)
        self._pack = pack

    @cached_property
    def world(self) -> PackTraffic:
        return PackTraffic(self._pack)
