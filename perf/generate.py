"""Simulate a large organisation's documents, search log and live traffic: `python -m perf.generate FOLDER`.

Documents belong to topics, and topics to tasks. A person mostly searches a few topics of their own. Within a topic
the engine is a noisy judge of quality, and each of two camps of people likes different documents, so both the crowd
and the person have something to teach. People, topics, queries and documents are all Zipf-skewed.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.batches import batched

Integers = NDArray[np.int64]
Json = dict[str, Any]

HITS = 20
DOCS_PER_TOPIC = 250
WORDS_PER_TOPIC = 40
QUERIES_PER_TOPIC = 400
TOPICS_PER_TASK = 10
TOPICS_PER_PERSON = 4
COMMON_WORDS = 5000
TITLE_WORDS, BODY_WORDS = 5, 40
BATCH = 4096
END = datetime(2026, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=180)

# Each use of randomness has its own stream, so none depends on what else was asked for.
_WORLD, _DOCUMENTS, _EVENTS, _REQUESTS = range(4)


class Searches(NamedTuple):
    """A batch, with one row for each search."""

    users: Integers
    topics: Integers
    queries: list[str]
    hits: Integers
    scores: NDArray[np.float64]


class World:
    """The same arguments give the same documents, events and requests. None of the three is held in memory."""

    def __init__(self, events: int = 100_000, people: int = 1000, documents: int = 10_000, seed: int = 0) -> None:
        if documents < HITS or people < 1:
            raise ValueError(f"a world needs at least {HITS} documents and one person")
        self.event_count, self.people, self.document_count, self.seed = events, people, documents, seed
        # Document d is of topic d % topics.
        self.topics = max(1, documents // DOCS_PER_TOPIC)

        random = self._random(_WORLD)
        self._words = _vocabulary(random, COMMON_WORDS + self.topics * WORDS_PER_TOPIC // 2)
        # Topics draw on one pool, so that a word has about two meanings.
        self._topic_words = random.integers(COMMON_WORDS, len(self._words), (self.topics, WORDS_PER_TOPIC))
        self._interests = _zipf(random, self.topics, (people, TOPICS_PER_PERSON))
        self._quality = random.random(documents)
        self._appeal = (self._quality + random.random((2, documents))) / 2
        self._wordings = _zipf(random, WORDS_PER_TOPIC, (QUERIES_PER_TOPIC, 4))
        self._wording_lengths = random.choice([1, 2, 3, 4], QUERIES_PER_TOPIC, p=[0.15, 0.45, 0.3, 0.1])
        self._doc_ids = np.array([f"d{doc}" for doc in range(documents)], dtype=object)

    def documents(self) -> Iterator[Json]:
        random = self._random(_DOCUMENTS)
        for start in range(0, self.document_count, BATCH):
            docs = np.arange(start, min(start + BATCH, self.document_count))
            topics, shape = docs % self.topics, (len(docs), TITLE_WORDS + BODY_WORDS)
            topical = self._topic_words[topics[:, None], _zipf(random, WORDS_PER_TOPIC, shape)]
            topical_share = np.repeat([0.8, 0.4], [TITLE_WORDS, BODY_WORDS])
            words = np.where(random.random(shape) < topical_share, topical, _zipf(random, COMMON_WORDS, shape))
            for doc, topic, text in zip(docs.tolist(), topics.tolist(), self._words[words].tolist(), strict=True):
                title, body = " ".join(text[:TITLE_WORDS]), " ".join(text[TITLE_WORDS:])
                yield {"id": f"d{doc}", "title": title, "body": body, "department": _task(topic)}

    def events(self) -> Iterator[Json]:
        """The log, oldest first: each search, then its visits. Times are datetimes, which msgspec encodes."""
        for number, event in enumerate(islice(self._endless_events(), self.event_count)):
            event["time"] = END - SPAN * (1 - number / self.event_count)
            yield event

    def requests(self, hits: int = 100, stream: int = 0) -> Iterator[Json]:
        """Endless `/_rerank` bodies from people who are in the log. Give each client its own `stream`.

        Queries recur as they do in the log, but each body's hits and scores are drawn afresh.
        """
        if not 1 <= hits <= self.document_count:
            raise ValueError(f"a request can have from 1 to {self.document_count} hits")
        random = self._random(_REQUESTS, stream)
        while True:
            # Small batches, so that a load generator never pauses for long.
            users = random.choice(self._early_visitors, 32)
            for asked, docs, scores in self._rows(self._searches(random, users, hits)):
                yield asked | {"hits": [{"_id": doc, "_score": score} for doc, score in zip(docs, scores, strict=True)]}

    @cached_property
    def _early_visitors(self) -> Integers:
        """The person of each visit near the log's start: all have a history, and the busy ones recur."""
        users = [int(event["user"][1:]) for event in islice(self.events(), 200_000) if event["type"] == "visit"]
        return np.array(users or [0])

    def _endless_events(self) -> Iterator[Json]:
        random = self._random(_EVENTS)
        number = 0
        while True:
            searches = self._searches(random, _zipf(random, self.people, BATCH), HITS)
            for (asked, docs, scores), visits in zip(self._rows(searches), self._visits(random, searches), strict=True):
                number += 1
                search = f"s{number}"
                yield {"type": "search", "id": search, **asked, "hits": docs, "scores": scores, "shown": docs}
                for visit in visits:
                    visit_id = f"{search}-{visit['doc']}"
                    yield {"type": "visit", "id": visit_id, "search": search, "user": asked["user"], **visit}

    def _searches(self, random: np.random.Generator, users: Integers, hits: int) -> Searches:
        size = len(users)
        usual = self._interests[users, _zipf(random, TOPICS_PER_PERSON, size)]
        topics = np.where(random.random(size) < 0.85, usual, random.integers(self.topics, size=size))

        wordings = _zipf(random, QUERIES_PER_TOPIC, size)
        words = self._words[self._topic_words[topics[:, None], self._wordings[wordings]]].tolist()
        lengths = self._wording_lengths[wordings].tolist()
        queries = [" ".join(dict.fromkeys(text[:length])) for text, length in zip(words, lengths, strict=True)]

        # Places rise by ever longer strides, which makes them distinct and favours a topic's first documents.
        # Places past the topic's last document run on into the next topic.
        per_topic = self.document_count // self.topics
        longest = np.linspace(1, min(2 * per_topic, self.topics * per_topic) / hits, hits).clip(1).astype(int)
        places = random.integers(1, longest + 1, (size, hits)).cumsum(axis=1) - 1
        docs = places % per_topic * self.topics + (topics[:, None] + places // per_topic) % self.topics
        docs = np.where(places < self.topics * per_topic, docs, places)  # The few left over after equal topics.

        scores = (4 + 2 * self._quality[docs] + 3 * (places < per_topic)) * random.lognormal(0, 0.2, docs.shape)
        order = np.argsort(-scores, axis=1)
        docs, scores = np.take_along_axis(docs, order, axis=1), np.take_along_axis(scores, order, axis=1)
        return Searches(users, topics, queries, docs, scores.round(4))

    def _rows(self, searches: Searches) -> Iterator[tuple[Json, list[str], list[float]]]:
        askers = zip(searches.users.tolist(), searches.topics.tolist(), searches.queries, strict=True)
        asked = ({"user": f"u{user}", "task": _task(topic), "query": query} for user, topic, query in askers)
        return zip(asked, self._doc_ids[searches.hits].tolist(), searches.scores.tolist(), strict=True)

    def _visits(self, random: np.random.Generator, searches: Searches) -> list[list[Json]]:
        """For each search, about one visit: to a hit that was high enough to be seen, and appealed."""
        appeal = self._appeal[searches.users[:, None] % 2, searches.hits]
        seen = np.arange(1, HITS + 1) ** -0.8
        clicked = random.random(appeal.shape) < seen * (0.02 + 0.85 * appeal**3)
        appeal = appeal[clicked]
        dwell = (5 + 120 * appeal**3) * random.lognormal(0, 0.6, len(appeal))
        rating = random.normal(1 + 9 * appeal, 1).round().clip(1, 10) * (random.random(len(appeal)) < 0.1)

        visits: list[list[Json]] = [[] for _ in searches.queries]
        docs = self._doc_ids[searches.hits[clicked]]
        columns = (np.nonzero(clicked)[0], docs, dwell.round(1), random.poisson(dwell / 8), rating)
        for row, doc, seconds, scrolls, rated in zip(*(column.tolist() for column in columns), strict=True):
            visits[row].append(
                {"doc": doc, "dwell": seconds, "scrolls": scrolls} | ({"rating": rated} if rated else {})
            )
        return visits

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])


def _task(topic: int) -> str:
    return f"t{topic // TOPICS_PER_TASK}"


def _zipf(random: np.random.Generator, count: int, shape: int | tuple[int, ...]) -> Integers:
    """Numbers below `count`, each about as likely as 1 / (itself + 3). The offset keeps the first from swamping."""
    return (3 * (1 + count / 3) ** random.random(shape) - 3).astype(np.int64).clip(0, count - 1)


def _vocabulary(random: np.random.Generator, size: int) -> NDArray[np.object_]:
    """Distinct pronounceable words, with endings that a stemmer leaves alone."""
    syllables = np.array(["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")], dtype=object)
    parts = (syllables, syllables, syllables, np.array(list("bkmpxz"), dtype=object))
    shape = [len(part) for part in parts]
    picks = np.unravel_index(random.choice(np.prod(shape), size, replace=False), shape)
    words: NDArray[np.object_] = np.sum([part[pick] for part, pick in zip(parts, picks, strict=True)], axis=0)
    return words


def write_lines(path: Path, records: Iterable[Json]) -> None:
    encoder = msgspec.json.Encoder()
    with path.open("wb") as file:
        for batch in batched(records, 256):
            file.write(encoder.encode_lines(batch))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--events", type=click.IntRange(0), default=100_000, show_default=True)
@click.option("--people", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--documents", type=click.IntRange(HITS), default=10_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(folder: Path, events: int, people: int, documents: int, seed: int) -> None:
    """Write simulated docs.jsonl and events.jsonl into FOLDER."""
    world = World(events, people, documents, seed)
    folder.mkdir(parents=True, exist_ok=True)
    write_lines(folder / "docs.jsonl", world.documents())
    write_lines(folder / "events.jsonl", world.events())


if __name__ == "__main__":
    main()
