"""What every journal promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta, timezone
from random import Random

import pytest

from reranker.core.errors import NotFound
from reranker.core.events import Consent, Erasure, Search, TaskProfile, Visit, encode_event, pseudonym, seal
from reranker.core.settings import Settings
from reranker.storage import open_journal

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def in_any_order(events):
    return sorted(map(encode_event, events))


SEARCH = Search(id="s1", time=at(0), user="ana", query="leave", hits=["d7", ("wiki", "d2")], scores=[8.1, None])
VISIT = Visit(id="v1", time=at(1), user="ana", search="s1", doc="d7", dwell=48.5)
UNSIGNED_VISIT = Visit(id="v2", time=at(2), search="s1", doc="d2")
COLLEAGUES_VISIT = Visit(id="v3", time=at(3), user="bo", search="s1", doc="d2")
OTHER_SEARCH = Search(id="s2", time=at(4), user="bo", query="Zoë 休暇 \0")
PROFILE = TaskProfile(time=at(5), user="ana", name="hiring", wanted={"type": "policy", "pages": 3.0})
CONSENT = Consent(time=at(6), user="ana", opted_out=True)
ERASURE = Erasure(time=at(7), pseudonym=pseudonym("cy"))
EVENTS = [SEARCH, VISIT, UNSIGNED_VISIT, COLLEAGUES_VISIT, OTHER_SEARCH, PROFILE, CONSENT, ERASURE]


@pytest.fixture(params=["local", "cluster"])
def settings(request, tmp_path):
    if request.param == "local":
        return Settings(data_dir=tmp_path / "data")
    url, name = map(request.getfixturevalue, ("cluster_url", "index_name"))
    return Settings(journal="cluster", cluster_url=(url,), journal_index=f".{name}")


@pytest.fixture
def connect(settings):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_journal(settings)))


@pytest.fixture
def journal(connect):
    return connect()


def test_undecoded_reports_say_which_share_a_search_or_a_person(journal):
    journal.append(EVENTS)
    reports = {journal.decode(body).id: keys for *keys, body in journal.reports()}
    searches, people, are_visits = zip(*(reports.pop(id) for id in ("s1", "v1", "v2", "v3", "s2")), strict=True)
    assert [searches.index(key) for key in searches] == [0, 0, 0, 0, 4]
    assert [key and people.index(key) for key in people] == [0, 0, None, 3, 3]
    assert (are_visits, reports) == ((False, True, True, True, False), {})
    assert in_any_order(journal.decode(body) for *_, body in journal.reports(at(2))) == in_any_order([SEARCH, VISIT])


def test_a_new_journal_is_empty(journal):
    assert list(journal.events()) == journal.of_user("ana") == journal.of_searches(["s1"]) == journal.choices() == []
    assert journal.append([]) == journal.erase("ana") == journal.expire(START) == 0
    assert journal.generations() == []
    assert journal.get("mode") is None


def test_another_reader_sees_each_append_at_once(journal, connect):
    reader = connect()
    assert reader.identity == journal.identity
    for count, event in enumerate(EVENTS, 1):
        assert journal.append([event]) == 1
        assert in_any_order(reader.events()) == in_any_order(EVENTS[:count])


def test_an_event_is_sealed_and_counts_once(journal):
    timeless = Visit(user="ana", query="leave", doc="d7")
    assert journal.append([timeless, timeless]) == 1
    assert journal.append([timeless]) == 0
    [stored] = journal.events()
    assert stored.id == seal(timeless, START)[0]
    assert abs(stored.time - datetime.now(UTC)) < timedelta(minutes=1)


def test_reports_that_differ_are_all_kept(journal):
    assert journal.append([VISIT, Visit(id="v1", time=at(1), user="ana", search="s1", doc="d7", rating=9)]) == 2


def test_a_long_stream_comes_back_whole(journal):
    events = [Visit(id=f"v{n}", time=at(n), user="ana", search=f"s{n}", doc="d") for n in range(2_345)]
    assert journal.append(iter(events)) == len(events)
    assert in_any_order(journal.events()) == in_any_order(events)
    assert journal.of_user("ana") == events[::-1]
    assert in_any_order(journal.of_searches([event.search for event in events])) == in_any_order(events)


def test_events_are_found_by_time_person_search_and_kind(journal):
    journal.append(Random(1).sample(EVENTS, len(EVENTS)))
    since = at(5).astimezone(timezone(timedelta(hours=2)))
    assert in_any_order(journal.events(since)) == in_any_order([PROFILE, CONSENT, ERASURE])
    assert in_any_order(journal.events(since + timedelta(microseconds=2))) == in_any_order([CONSENT, ERASURE])
    assert list(journal.events(since, until=since + timedelta(microseconds=2))) == [PROFILE]
    assert (journal.count(since, since + timedelta(days=1)), journal.count(since, since)) == (3, 0)
    assert journal.of_user("ana") == [CONSENT, PROFILE, VISIT, SEARCH]
    assert journal.of_user("ana", limit=2) == [CONSENT, PROFILE]
    assert journal.of_user("ana", Visit, 5) == [VISIT]
    assert journal.of_user("ana", since=VISIT.timestamp) == [CONSENT, PROFILE, VISIT]
    assert journal.of_user("Ana") == journal.of_user("ana", limit=0) == journal.of_searches([]) == []
    assert in_any_order(journal.of_searches(["s1", "s1", "v1"])) == in_any_order(EVENTS[:4])
    assert in_any_order(journal.choices()) == in_any_order([PROFILE, CONSENT, ERASURE])


def test_the_longest_search_id_is_found(journal):
    id = "é" * 32_768
    events = [Search(id=id, time=at(0), query="q"), Visit(id="v", time=at(1), search=id, doc="d")]
    journal.append(events)
    assert in_any_order(journal.of_searches([id])) == in_any_order(events)
    assert journal.of_searches([id[:-1]]) == []


def test_erasure_is_final_and_spares_consent_and_colleagues(journal, connect):
    journal.append(EVENTS)
    assert journal.erase("ana") == 4
    other = connect()
    assert other.append(EVENTS) == other.erase("ana") == 0
    assert in_any_order(other.events()) == in_any_order([COLLEAGUES_VISIT, OTHER_SEARCH, CONSENT, ERASURE])
    assert other.of_user("ana") == [CONSENT]
    assert other.of_searches(["s1"]) == [COLLEAGUES_VISIT]
    assert in_any_order(other.choices()) == in_any_order([CONSENT, ERASURE])


def test_only_feedback_expires(journal):
    journal.append(EVENTS)
    assert journal.expire(at(2)) == 2
    assert in_any_order(journal.events()) == in_any_order(EVENTS[2:])
    assert journal.expire(at(100)) == 3
    assert in_any_order(journal.events()) == in_any_order([PROFILE, CONSENT, ERASURE])


def test_a_value_is_swapped_only_from_what_it_is(journal, connect):
    assert not journal.swap("mode", b"", b"on")
    assert journal.swap("mode", None, b"")
    assert not journal.swap("mode", None, b"on")
    assert not journal.swap("mode", b"off", b"on")
    assert journal.swap("mode", b"", b"\xff\0")
    assert journal.swap("mode", b"\xff\0", b"\xff\0")
    assert connect().get("mode") == b"\xff\0"


def test_writers_that_start_together_lose_and_repeat_nothing(connect):
    def work(_):
        journal = connect()
        for _ in range(5):
            while not journal.swap("count", old := journal.get("count"), (old or b"") + b"+"):
                pass
        return journal.identity, journal.append(EVENTS)

    with ThreadPoolExecutor(4) as pool:
        identities, stored = zip(*pool.map(work, range(4)), strict=True)
    assert len(set(identities)) == 1
    assert sum(stored) == len(EVENTS)
    assert connect().get("count") == b"+" * 20


def test_generations_are_saved_listed_and_deleted(journal, connect):
    chunks = [Random(2).randbytes(2_000_000), b"", b"end of file\n"]
    journal.save_generation("b/../x.1", chunks)
    journal.save_generation("a", [])
    other = connect()
    assert other.generations() == ["a", "b/../x.1"]
    assert list(other.load_generation("b/../x.1")) == chunks
    assert list(other.load_generation("a")) == list(other.events()) == []
    for _ in range(2):
        other.delete_generation("b/../x.1")
    assert journal.generations() == ["a"]
    with pytest.raises(NotFound):
        list(journal.load_generation("b/../x.1"))


def test_a_generation_changes_only_when_a_save_is_whole(journal):
    def dying():
        yield b"half"
        assert journal.generations() == ["old"]
        raise KeyboardInterrupt

    journal.save_generation("old", [b"one", b"two"])
    for id in ("new", "old"):
        with pytest.raises(KeyboardInterrupt):
            journal.save_generation(id, dying())
    assert journal.generations() == ["old"]
    assert list(journal.load_generation("old")) == [b"one", b"two"]
    journal.save_generation("old", [b"three"])
    assert list(journal.load_generation("old")) == [b"three"]


def test_events_can_be_read_by_kind(journal):
    journal.append(EVENTS)
    assert in_any_order(journal.events(at(2), Visit)) == in_any_order([UNSIGNED_VISIT, COLLEAGUES_VISIT])


def test_an_erasure_can_stop_at_a_time_and_take_searches_without_a_user(journal):
    nameless, other = (Search(id=id, time=at(0), query="pay") for id in ("s3", "s4"))
    journal.append([*EVENTS, nameless, other])
    assert journal.erase("ana", until=at(1).timestamp(), searches=["s2", "s3"]) == 4
    assert in_any_order(journal.events()) == in_any_order([*EVENTS[3:], other])


def test_an_erased_profile_entry_does_not_come_back(journal):
    other = TaskProfile(time=at(6), user="ana", name="audit")
    journal.append([PROFILE, other])
    journal.erase_profiles("ana", [PROFILE])
    assert journal.append([PROFILE]) == 0
    assert journal.choices() == journal.of_user("ana") == [other]
