"""Experts, task names and completions tell nobody what one colleague read or typed."""

from itertools import count
from random import Random

import pytest

from reranker.core.events import Consent
from reranker.service.feedback.importing import import_events
from tests.worker import reading

WORDS = {
    "family": ["pregnancy", "childcare", "adoption", "hotline", "counselling", "parent"],
    "travel": ["flight", "hotel", "visa", "mileage", "expenses", "receipt"],
    "network": ["router", "firewall", "proxy", "certificate", "subnet", "cable"],
}
PAGES = {subject: [f"{subject}{number}" for number in range(20)] for subject in WORDS}
ALL_PAGES = [page for pages in PAGES.values() for page in pages]
STAFF = ["ana", "bo", "cy", "di", "ed", "noor"]
ROUTES = "rerank", "search", "experts", "tree"


def documents():
    """Three clear subjects. Every page says "acme", and one is restricted."""
    chance = Random(0)
    return [
        {"id": page, "title": f"Acme {subject}", "body": " ".join(chance.sample(WORDS[subject], 5))}
        | {"access": "hr" if page == "family19" else "all"}
        for subject, pages in PAGES.items()
        for page in pages
    ]


@pytest.fixture(params=["default", "everyone"])
def site(request, start, tmp_path):
    """Makes trained sites. On default settings the staff have volunteered, which exposes them the most."""
    numbers = count()

    def site(events):
        settings = {} if request.param == "default" else {"experts": "everyone"}
        worker = start(data_dir=tmp_path / str(next(numbers)), **settings)
        worker.stores.engine.index(documents())
        if request.param == "default":
            import_events(worker.stores, [Consent(user=user, volunteer=True) for user in STAFF])
        worker.report(*events)
        worker.train()
        return worker

    return site


def read(user, pages, query="acme", minutes=0, **details):
    return [e for n, page in enumerate(pages) for e in reading(user, page, minutes + n, query, hits=pages, **details)]


def ask(worker, route, query, ids=ALL_PAGES, method="auto", **members):
    """The people of a reply, with their scores."""
    if route == "rerank":
        return worker.rerank(query, ids, method=method, experts=20, log=False, **members)["experts"]
    if route == "search":
        body = {"query": query, "method": method, "experts": 20, "log": False} | members
        return worker.call("POST", "/_rerank/search", body)["experts"]
    reply = worker.call("GET", "/_rerank/experts", query_string={"q": query, "method": method} | members)
    return reply["tasks"] if route == "tree" else reply["experts"]


def names(people):
    return {expert["user"] for each in people for expert in each.get("experts", [each])}


def test_a_word_that_one_person_typed_does_not_single_them_out(site):
    hers = read("noor", ["family19"], "ivf", task="support") + read("noor", ["family1", "family2"], minutes=5)
    worker = site(hers + read("ana", ["family3", "family4"]) + read("bo", ["travel1", "travel2"]))
    public = {"filter": '{"term": {"access": "all"}}'}
    for route, method in ("tree", "auto"), ("experts", "auto"), ("experts", "thesis"):
        probed = ask(worker, route, "acme ivf", method=method, **public)
        assert probed == ask(worker, route, "acme zebra", method=method, **public)
        assert names(probed) == {"noor", "ana", "bo"}


def test_a_page_that_one_person_read_does_not_single_them_out(site):
    common = [event for user in STAFF for event in read(user, ["travel0"])]
    worker = site(common + read("noor", ["family7"], minutes=5) + read("ana", ["family3", "family4"], minutes=5))
    for method in "auto", "thesis":
        probed = ask(worker, "rerank", "acme", ["travel0", "family7"], method)
        assert probed == ask(worker, "rerank", "acme", ["travel0", "family8"], method)
        assert names(probed) == {"ana"}


@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_task_name_or_a_word_is_shown_to_others_once_three_people_have_used_it(site, people):
    task, pages = "grievance against my manager", PAGES["family"][:4]
    worker = site([event for user in STAFF[:people] for event in read(user, pages, "acme hotline", task=task)])
    menu = worker.client.get("/_rerank/ui/api/session").text
    replies = [
        worker.rerank("acme h", pages, user="ed", explain=True),
        worker.call("POST", "/_rerank/search", {"query": "acme hotl", "user": "ed", "explain": True})["task"],
        [branch["task"] for branch in ask(worker, "tree", "acme")],
    ]
    assert [task in str(reply) for reply in [menu, *replies]] == [people == 3] * 4
    explained = worker.rerank("acme h", pages, user="ed", explain=True, method="thesis")
    assert ("hotlin" in str([replies[0], explained])) == (people == 3)
    assert worker.rerank("acme", pages, user="ana", task=task)["task"] == task


def generated(seed):
    """Visits as (user, page, query, task). Noor has one visit, and only a subject's first eight pages are read."""
    chance = Random(seed)

    def visit(user):
        subject = chance.choice(list(WORDS))
        query = " ".join(chance.sample([*WORDS[subject], "acme", "ivf"], 2))
        return user, chance.choice(PAGES[subject][:8]), query, chance.choice([None, "plan", "fix", f"{user}'s"])

    return [visit(chance.choice(STAFF[:-1])) for _ in range(70)] + [visit("noor")]


def events_of(visits):
    return [
        e for n, (user, page, query, task) in enumerate(visits) for e in reading(user, page, n, query, task, [page])
    ]


def probes(seed):
    chance, words = Random(seed), ["acme", "ivf", "zebra", *(word for each in WORDS.values() for word in each)]
    for number in range(48):
        query, ids = (
            " ".join(chance.sample(words, chance.randint(1, 3))),
            chance.sample(ALL_PAGES, chance.randint(1, 9)),
        )
        members = chance.choice([{}, {"user": "ana"}, {"task": "plan"}, {"task": "bo's"}])
        yield ROUTES[number % 4], query, ids, chance.choice(["auto", "thesis"]), members


@pytest.mark.parametrize("seed", [0, 1])
def test_who_is_named_depends_on_no_single_visit_page_or_word(site, seed):
    def answers(visits):
        worker = site(events_of(visits))
        return [ask(worker, *probe, **members) for *probe, members in probes(seed)]

    visits = generated(seed)
    before = answers(visits)
    assert set().union(*map(names, before)) == set(STAFF) - {"noor"}

    # Each person's pages are swapped for others of the same subject, and every query for another.
    chance = Random(seed)
    swaps = {
        (user, page): other
        for user in STAFF
        for pages in PAGES.values()
        for page, other in zip(pages, chance.sample(pages, len(pages)), strict=True)
    }
    assert answers([(user, swaps[user, page], query, task) for user, page, query, task in visits]) == before
    assert answers([(user, page, chance.choice(visits)[2], task) for user, page, _, task in visits]) == before


def test_by_default_authors_are_named_and_readers_only_if_they_volunteer(start):
    worker = start()
    worker.stores.engine.index(page | {"author": "bo" if page["id"] == "travel0" else None} for page in documents())
    worker.report(*read("ana", PAGES["family"][:3]), *read("bo", PAGES["family"][:3]))
    worker.train()

    def replies(query, ids):
        yield worker.rerank(query, ids)
        yield worker.call("POST", "/_rerank/search", {"query": query})
        yield worker.call("GET", f"/_rerank/experts?q={query}")

    for reply in replies("family", PAGES["family"]):
        assert (reply["experts"], reply["experts_reason"]) == ([], "no_volunteers")
    for reply in replies("travel", PAGES["travel"]):
        assert (names(reply["experts"]), "experts_reason" in reply) == ({"bo"}, False)
    worker.call("PUT", "/_rerank/users/ana/consent", {"volunteer": True})
    for reply in replies("family", PAGES["family"]):
        assert reply["experts"] == [{"user": "ana", "score": 1.0}]


@pytest.mark.parametrize("indexed", [0, 9])
def test_a_site_too_small_to_hide_a_page_names_no_reader(start, indexed):
    worker = start(experts="everyone")
    worker.stores.engine.index(documents()[:indexed])
    worker.report(*read("ana", PAGES["family"]))
    worker.train()
    reply = worker.rerank("family", PAGES["family"])
    assert (reply["experts"], reply["experts_reason"]) == ([], "no_subjects")


def test_colleagues_in_the_askers_task_come_first(site):
    tasks = {"audit": ["ana", "bo", "cy"], "sales": ["di", "ed", "noor"]}
    worker = site(
        [e for task, team in tasks.items() for user in team for e in read(user, PAGES["travel"][:3], task=task)]
    )
    for task, team in tasks.items():
        assert {expert["user"] for expert in ask(worker, "rerank", "acme", task=task)[:3]} == set(team)
