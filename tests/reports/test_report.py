"""The report, from events in a real journal."""

from datetime import UTC, datetime, timedelta

import pytest

from reranker.core.events import Search, Visit
from reranker.service.reports import summaries
from reranker.service.reports.queries import ChangedQuery, FailedQuery
from reranker.service.reports.report import online_report
from reranker.service.reports.sentences import in_words
from reranker.service.rollout import set_mode
from tests.worker import IDS

PEOPLE = "ana", "bo", "cy"
NOON = datetime.now(UTC).replace(hour=12, minute=0)


@pytest.fixture
def worker(start):
    return start()


def asked(user, query, seconds=0, days_ago=1, visits=(), **members):
    """A search, and its visits: pairs of a document and a dwell, ten seconds apart."""
    time = NOON - timedelta(days=days_ago, seconds=-seconds)
    search = Search(id=f"{user} {query} {time}", time=time, user=user, query=query, **{"shown": IDS} | members)
    return [search] + [
        Visit(time=time + timedelta(seconds=10 * turn), search=search.id, doc=doc, dwell=dwell)
        for turn, (doc, dwell) in enumerate(visits, start=1)
    ]


def split(arm, people, query="leave", doc="d0", share=0.5, **members):
    members |= {"visits": [(doc, 60)], "arm": arm, "arm_share": share}
    return [asked(f"{arm} {person}", query, **members) for person in range(people)]


def report(worker, *searches, **options):
    worker.stores.journal.append(event for events in searches for event in events)
    return online_report(worker.stores, **options)


def test_served_searches_are_counted_in_their_arms_and_only_those_split_by_chance_are_compared(worker):
    state = set_mode(worker.stores, "on", ["pilot"], 0.5)
    staff = [f"p{number}" for number in range(40)]
    ours = [user for user in staff if state.mode_for(user) == "on"]
    for user in *staff, "pilot", None:
        search = worker.rerank(user=user)["search_id"]
        worker.report({"type": "visit", "search": search, "doc": "d0" if user in ours else "d3", "dwell": 60})
    worker.service.recorder.flush()

    found = report(worker)
    assert [arm["searches"] for arm in found.arms.values()] == [len(ours) + 1, 40 - len(ours) + 1]
    assert [arm["people"] for arm in found.experiment.arms.values()] == [len(ours), 40 - len(ours)]
    assert found.experiment.differences["mrr"].difference == 0.75
    assert (in_words(found).verdict, in_words(found).warnings) == ("better", [])


def test_each_measure_has_its_worked_value(worker):
    searches = [
        asked("ana", "leave", visits=[("d0", 2), ("d3", 60), ("d1", 60)], arm="control"),
        asked("ana", "bikes", 600, visits=[("d0", 2)], arm="control"),
        asked("ana", "cycling", 640, arm="control", shown=[]),
        asked("bo", "leave", days_ago=2, visits=[("d1", 60)], arm="control"),
    ]
    found = report(worker, *searches)
    assert found.arms["control"] == {
        "searches": 4,
        "people": 2,
        "mrr": (1 / 4 + 1 / 2) / 4,
        "click_rate": 3 / 4,
        "abandonment": 1 / 4,
        "reformulation": 1 / 4,
        "zero_results": 1 / 4,
        "seconds_to_useful": 15,
    }
    assert [day.arms["control"]["searches"] for day in found.days] == [1, 3]
    assert (found.arms["reranked"]["click_rate"], in_words(found).verdict) == (None, "unmeasured")


def test_a_visit_after_midnight_belongs_to_the_day_of_its_search(worker):
    late = asked("ana", "leave", 12 * 3600 - NOON.second - 5, days_ago=2, visits=[("d0", 60)], arm="control")
    (day,) = report(worker, late).days
    assert (day.date, day.arms["control"]["click_rate"]) == (late[0].time.date(), 1)


def test_only_the_latest_share_is_compared_and_a_robot_is_left_out(worker):
    earlier = split("control", 30, share=0.1, days_ago=3)
    robot = [asked("probe", "ping", 60 * turn, arm="control", arm_share=0.5) for turn in range(301)]
    found = report(worker, *earlier, *robot, *split("reranked", 6), *split("control", 7))
    assert (found.experiment.share, [arm["searches"] for arm in found.experiment.arms.values()]) == (0.5, [6, 7])


def test_arms_that_do_not_fit_the_share_bring_a_warning(worker):
    (warning,) = in_words(report(worker, *split("reranked", 20), *split("control", 60))).warnings
    assert "do not fit the share of 50%: 20 people" in warning


def test_queries_that_gained_or_lost_need_three_people_in_each_arm(worker):
    sides = {"up": ("d0", "d1", 3), "down": ("d3", "d0", 3), "level": ("d0", "d0", 3), "rare": ("d0", "d9", 2)}
    for days_ago, (query, (ours, theirs, people)) in enumerate(sides.items(), start=1):
        both = split("reranked", people, query, ours, days_ago=days_ago) + split(
            "control", 3, query, theirs, days_ago=days_ago
        )
        found = report(worker, *both)
    assert (found.gained, found.lost) == ([ChangedQuery("up", 6, 1, 0.5)], [ChangedQuery("down", 6, 0.25, 1)])


def test_a_query_fails_if_several_people_asked_and_few_were_helped(worker):
    wordings = zip(PEOPLE, ["Bikes", "bikes ", "BIKES"], strict=True)
    searches = [
        *(asked(user, words, days_ago=day, visits=[("d1", 2)]) for day, (user, words) in enumerate(wordings, start=1)),
        *(asked(user, "leave", 100, visits=[("d1", 90)]) for user in PEOPLE),
        *(asked(user, "parking", 200, visits=[("d1", 90)] * (user == "ana")) for user in PEOPLE),
        *(asked(user, "my diagnosis", 300 + 60 * turn) for turn in range(3) for user in PEOPLE[:2]),
    ]
    assert report(worker, *searches).failed == [FailedQuery("bikes", 3, 0), FailedQuery("parking", 3, 1)]


def test_keystrokes_and_typing_slips_are_not_queries(worker):
    typing = {"b": 0, "bi": 5, "bil": 5.3, "bik": 6, "bikes": 7}
    found = report(worker, *(asked(user, query, at, arm="control") for user in PEOPLE for query, at in typing.items()))
    assert found.failed == [FailedQuery("bikes", 3, 0)]
    assert found.arms["control"]["searches"] == 3 * len(["b", "bil", "bikes"])


def test_old_synthetic_anonymous_and_opted_out_searches_do_not_make_up_the_numbers(worker):
    others = (
        asked("old", "bikes", days_ago=40),
        asked("load", "bikes", synthetic=True),
        asked(None, "bikes", client="a"),
    )
    assert report(worker, *others, *(asked(user, "bikes") for user in PEOPLE)).failed == [FailedQuery("bikes", 3, 0)]
    worker.call("PUT", "/_rerank/users/cy/consent", {"opted_out": True})
    assert report(worker).failed == []


def test_only_a_day_whose_events_changed_is_read_again(worker, monkeypatch):
    report(worker, *(asked("ana", "leave", days_ago=day, arm="control") for day in range(1, 6)))
    read, summarise = [], summaries.outcomes_of
    monkeypatch.setattr(summaries, "outcomes_of", lambda history: read.append(history) or summarise(history))
    stale = report(worker, asked("bo", "leave", days_ago=4, arm="control"), most_events=1)
    assert (stale.arms["control"]["searches"], stale.coverage, read) == (5, pytest.approx(5 / 6), [])
    fresh = report(worker, most_events=2)
    assert (fresh.arms["control"]["searches"], fresh.coverage, len(read)) == (6, 1, 1)


def test_summaries_hold_no_text_survive_damage_and_go_with_an_erasure(worker):
    assert report(worker, *(asked(user, "diagnosis", arm="control") for user in ("priya", "amara"))).days
    (file,) = (worker.settings.data_dir / "reports").iterdir()
    assert [word for word in (b"priya", b"diagnosis") if word in file.read_bytes()] == []
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_bytes(file.read_bytes()[:-9])
    assert report(worker).arms["control"]["people"] == 2
    worker.call("DELETE", "/_rerank/users/priya")
    assert not file.exists()
    assert report(worker).arms["control"]["people"] == 1
