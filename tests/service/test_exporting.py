from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from msgspec.structs import replace

from reranker.core.events import Consent, Search, Visit
from reranker.core.history import History
from reranker.core.settings import Settings
from reranker.service.feedback import exporting
from reranker.service.feedback.exporting import exported_events
from reranker.service.stores import Stores

START = datetime(2026, 3, 2, tzinfo=UTC)


def test_a_journal_of_many_parts_is_exported_whole_merged_and_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "PART_EVENTS", 5)
    chance, hits, events = Random(0), [f"d{n}" for n in range(30)], []
    for n in range(40):
        time = START + timedelta(minutes=chance.randrange(10))
        events.append(Search(time=time, id=f"s{n}", user=f"u{n % 9}", query="two\nlines\u2028", hits=hits))
        events += [Visit(time=time, id=f"v{n}", search=f"s{n}", doc="d1", dwell=dwell) for dwell in (1, 9)]
        loose = Visit(time=time + timedelta(seconds=1), id=f"w{n}", user=f"u{n % 9}", doc="d2")
        events += [loose, replace(loose, time=time + timedelta(days=1), rating=7.0)]
    choice, history = Consent(time=START + timedelta(days=1), user="u1", volunteer=True), History.of(events)
    with closing(Stores(Settings(data_dir=tmp_path))) as stores:
        assert list(exported_events(stores)) == []
        stores.journal.append([*events, choice])
        exported = list(exported_events(stores))
    assert exported == [choice, *sorted([*history.searches, *history.visits], key=lambda event: event.time)]


@pytest.mark.parametrize("seed", range(5))
def test_a_busy_person_is_read_in_small_parts_and_their_visits_are_joined_as_in_one(tmp_path, monkeypatch, seed):
    chance, time, events, sizes = Random(seed), START, [], []
    for n in range(600):
        time += timedelta(seconds=chance.choice([1, 20, 40, 300]))
        doc, earlier = chance.choice("abcdef"), chance.randrange(max(n - 5, 0), n + 1)
        visit = Visit(time=time, id=f"v{earlier}", user="kiosk", doc=doc, self_reported=chance.random() < 0.5)
        search = Search(time=time, id=f"s{n}", user="kiosk", query=f"q{n}", shown=[doc])
        events.append(chance.choice([search, visit, replace(visit, id=f"w{n}", search=f"s{earlier}", user=None)]))
    whole, merge = History.of(events), History.of

    def measured(part):
        sizes.append(len(part := list(part)))
        return merge(part)

    monkeypatch.setattr(exporting, "PART_EVENTS", 5)
    monkeypatch.setattr(History, "of", measured)
    with closing(Stores(Settings(data_dir=tmp_path))) as stores:
        stores.journal.append(events)
        exported = list(exported_events(stores))
    assert exported == sorted([*whole.searches, *whole.visits], key=lambda event: event.time)
    assert max(sizes) < 50
