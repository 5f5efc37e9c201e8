import json
import re

import pytest
from playwright.sync_api import expect

import es_setup
from tests.browser.sites import HANDBOOK, MARKUP, PHONE, parts, region, search, sign_on, titles
from tests.worker import crowd, reading


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reached {target}")


def test_a_document_rises_after_it_is_found_opened_and_read(page, service):
    page.clock.install()
    search(page, service)
    page.get_by_role("searchbox").fill("leave")
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(parts("ZYXWVUTSRQ"))
    titles(page).nth(5).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Leave, part U1")
    page.clock.run_for(45_000)
    page.get_by_role("button", name="Back").click()
    visit = service.visit(lambda visit: (visit.dwell or 0) >= 45)
    assert (visit.user, visit.query, visit.doc) == ("ana", "leave", "d5")

    page.get_by_role("button", name="Search").click()
    expect(titles(page).first).to_have_text("Leave, part U1")
    page.get_by_text("Why this result").first.click()
    expect(page.get_by_text("It moved up from number 6")).to_be_visible()
    page.get_by_role("switch").check()
    expect(page.get_by_role("list", name="The engine's order").get_by_role("link")).to_have_text(parts("ZYXWVUTSRQ"))
    expect(page.locator(".result .move").first).to_have_text("▲ 5")
    search(page, service, "bo", q="leave")
    expect(titles(page).first).to_have_text("Leave, part Z1")


def test_why_a_result_is_there_is_told_in_a_few_true_sentences(page, serve):
    service = serve([*HANDBOOK, {"id": "rota", "title": "The rota", "body": "Who covers for whom"}])
    liked, disliked = reading("ana", "d8", query="leave", rating=10), reading("di", "d1", 5, query="leave", rating=1)
    service.learn(*crowd("rota", query="leave", hits=["rota"]), *crowd("d6", query="leave"), *liked, *disliked)
    sign_on(page, "ana")
    page.goto(f"{service.ui}?q=leave")

    def why(title):
        return page.locator(".result", has_text=title).locator(".why")

    expect(why("part R1").locator(".for")).to_contain_text(["You: It has helped you before."])
    expect(why("part T1")).to_contain_text("from number 7, where the search engine put it")
    expect(why("part T1").locator(".for")).to_contain_text(["Colleagues: People"])
    expect(why("part T1")).not_to_contain_text("matches your words well")
    reasons = [each.locator("li").all_text_contents() for each in page.locator(".why").all()]
    assert max(map(len, reasons)) <= 4
    assert not re.search(r"\d|leav\b", str(reasons))
    sign_on(page, "di")
    page.goto(f"{service.ui}?q=leave&sort=relevance")
    expect(page.locator(".result", has_text="The rota").get_by_text("Added", exact=True)).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(why("part Y1").locator(".against")).to_contain_text(["You: You did not find it useful before."])


def test_coming_back_to_a_list_continues_it_and_only_a_new_search_ranks_afresh(page, service):
    first, second = parts("ZYXWVUTSRQ"), parts("PONM")
    search(page, service, q="leave")
    page.get_by_role("link", name="Next").click()
    titles(page).filter(has_text="part N1").click()
    page.get_by_role("radio", name="10").check()
    service.visit(lambda visit: visit.rating)

    page.go_back()
    expect(titles(page)).to_have_text(second)
    for come_back in page.get_by_role("link", name="Previous").click, page.go_back:
        come_back()
        expect(titles(page)).to_have_text(first)
        page.reload()
        expect(titles(page)).to_have_text(first)
        page.get_by_role("link", name="Next").click()
        expect(titles(page)).to_have_text(second)
    assert len(service.history().searches) == 1
    page.get_by_role("button", name="Search").click()
    expect(titles(page).first).to_have_text("Leave, part N1")


def test_results_can_be_paged_filtered_and_sorted(page, service):
    search(page, service, q="leave")
    page.get_by_role("link", name="Next").click()
    expect(titles(page)).to_have_text(parts("PONM"))
    page.get_by_label("Type").select_option("policy")
    expect(titles(page)).to_have_text(parts("ZWTQN"))
    page.get_by_label("Sort by").select_option("date")
    expect(titles(page)).to_have_text(parts("NQTWZ"))
    page.get_by_label("Type").select_option("")
    page.get_by_label("Sort by").select_option("title")
    page.reload()
    expect(titles(page)).to_have_text(parts("MNOPQRSTUV"))


def test_experts_have_their_names_and_links_from_the_people_file(page, serve, tmp_path):
    people = {"people": [{"id": "bo", "name": "Bo Lind", "url": "mailto:bo@example.org"}]}
    (tmp_path / "people.json").write_text(json.dumps(people))
    service = serve(people_file=tmp_path / "people.json", experts="everyone")
    service.learn(*crowd("d1", 3, query="leave", task="hiring"), *crowd("d2", 2, query="leave", task="hiring"))
    search(page, service, q="leave")
    experts = page.get_by_role("region", name="People to ask")
    expect(experts.get_by_role("link", name="Bo Lind")).to_have_attribute("href", "mailto:bo@example.org")
    expect(page.locator(".tree > ul > li")).to_have_text(re.compile("hiring100%p[01]p[01]"))
    expect(page.get_by_role("combobox", name="Task").locator("option")).to_have_text(["Any task", "hiring"])


def test_markup_stays_text(page, serve):
    documents = [{"id": f"<i>/{n}", "title": f"Limits {MARKUP}", "body": MARKUP, "type": MARKUP} for n in range(10)]
    service = serve([document | {"author": MARKUP} for document in documents], experts="everyone")
    query, user = f'C++ "I/O" <b>limits</b> {{{{x}}}} OR {MARKUP}', f"<script>ana</script> {MARKUP}"
    ids = [document["id"] for document in documents]
    service.learn(*(event for id in ids[:2] for event in crowd(id, 3, query=query, task=MARKUP, hits=ids)))

    def is_only_text():
        expect(page.locator(".loading")).to_have_count(0)
        expect(page.locator(".failure, main :is(img, em, script), .identity :is(img, em, script)")).to_have_count(0)

    search(page, service, user, q=query, task=MARKUP, compare="on")
    expect(titles(page).first).to_have_text(f"Limits {MARKUP}")
    expect(page.locator(".snippet").first).to_have_text(MARKUP)
    expect(page.get_by_role("searchbox")).to_have_value(query)
    for part in ".summary", "aside .bars", ".tree b", ".engine":
        expect(page.locator(part)).to_contain_text(MARKUP)
    is_only_text()
    titles(page).first.click()
    expect(page.locator(".prose")).to_have_text(MARKUP)
    is_only_text()
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")


def test_everything_from_search_to_rating_works_by_keyboard(page, service):
    search(page, service)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("leave\n")
    expect(titles(page)).to_have_count(10)
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    tab_to(page, page.get_by_label("Sort by"))
    page.keyboard.type("N")
    expect(titles(page).first).to_have_text("Leave, part M1")
    expect(page.get_by_label("Sort by")).to_be_focused()
    tab_to(page, titles(page).nth(1))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="Bookmark"))
    page.keyboard.press("Space")
    with page.expect_download() as saving:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    assert "edition 12" in saving.value.path().read_text()
    tab_to(page, page.get_by_role("radio").first)
    for _ in range(2):
        page.keyboard.press("ArrowRight", delay=5)
    visit = service.visit(lambda visit: visit.rating == 3)
    assert (visit.doc, visit.query, visit.bookmarked, visit.saved) == ("d12", "leave", True, True)
    expect(page.get_by_role("region", name="Documents of interest")).to_contain_text("Similar text")
    page.goto(service.ui)
    expect(page.get_by_role("region", name="Your bookmarks")).to_contain_text("Leave, part N1")


def test_empty_loading_and_failed_searches_say_so(page, service):
    page.goto(service.ui)
    expect(page.get_by_role("alert")).to_contain_text("You are not signed in")
    search(page, service, q="zebra")
    expect(page.get_by_text("Nothing matches “zebra”")).to_be_visible()
    assert "token" not in page.url

    waiting = []
    page.route("**/_rerank/search", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/_rerank/search"):
        search(page, service, q="leave")
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    waiting[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    page.get_by_role("button", name="Try again").click()
    expect(titles(page)).to_have_count(10)


def test_on_a_cluster_the_page_shows_only_what_the_tokens_filter_allows(
    page, serve, cluster_url, connection, index_name, request
):
    script = {"lang": "mustache", "source": es_setup.search_template()}
    connection.call("PUT", f"/_scripts/{index_name}", {"script": script})
    request.addfinalizer(lambda: connection.call("DELETE", f"/_scripts/{index_name}"))
    documents = [document | {"body": f"Leave {MARKUP} isn't / far"} for document in HANDBOOK]
    cluster = {"cluster_url": (cluster_url,), "index": index_name, "template": index_name, "search_auth": "any:one"}
    service = serve(documents, **cluster, title_field="heading", body_field="text")
    search(page, service, filter={"term": {"type": "policy"}}, q="leave", sort="date")
    expect(titles(page)).to_have_text(parts("NQTWZ"))
    expect(page.locator(".snippet").first).to_have_text(documents[0]["body"])
    expect(page.locator(".snippet mark").first).to_have_text("Leave")
    expect(page.get_by_label("Type").locator("option")).to_have_text(["All types", "Policy"])
    titles(page).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Leave, part N1")
    page.goto(f"{service.ui}document?doc=d1")
    expect(page.get_by_text("There is no such document")).to_be_visible()


def test_no_page_overflows_a_phone(page, serve):
    service = serve([document | {"title": "Leave " + "W" * 80} for document in HANDBOOK])
    page.set_viewport_size({"width": 360, "height": 740})
    search(page, service)
    for path, last in ("?q=leave&compare=on", ".engine"), ("document?doc=d1", "aside li"), ("profiles", "textarea"):
        page.goto(service.ui + path)
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"), path


def test_the_address_the_controls_and_the_results_always_agree(page, serve):
    service = serve([*HANDBOOK, {"id": "bikes", "title": "Bikes", "body": "Where to park", "type": "policy"}])
    search(page, service, q="leave")
    page.get_by_role("switch").check()
    page.get_by_label("Sort by").select_option("date")
    page.reload()
    page.get_by_label("Sort by").select_option("relevance")
    expect(page).to_have_url(f"{service.ui}?q=leave&compare=on")
    expect(page.locator(".engine li")).to_have_count(10)

    page.get_by_role("searchbox").fill("bikes")
    page.get_by_label("Type").select_option("policy")
    expect(titles(page)).to_have_text(["Bikes"])
    expect(page).to_have_url(f"{service.ui}?q=bikes&type=policy&compare=on")
    page.go_back()
    expect(titles(page)).to_have_count(10)
    expect(page.get_by_role("searchbox")).to_have_value("leave")
    expect(page.get_by_label("Type")).to_have_value("")


def test_on_a_phone_the_people_and_the_rating_are_in_reach_and_back_works_after_the_skip_link(page, service):
    service.learn(*crowd("d1", query="leave"))
    page.set_viewport_size(PHONE)
    search(page, service, q="leave")
    expect(region(page, "People to ask").get_by_text("bo", exact=True)).to_be_in_viewport()
    titles(page).first.click()
    assert min(page.get_by_role("radio").first.bounding_box()[side] for side in ("width", "height")) >= 44
    page.get_by_role("link", name="Skip to the content").press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    page.get_by_role("button", name="Back").click()
    expect(titles(page)).to_have_count(10)


def test_people_are_invited_to_volunteer_until_they_have(page, serve):
    service = serve(experts="volunteers")
    search(page, service, q="leave")
    region(page, "People to ask").get_by_role("link", name="Volunteer").click()
    page.get_by_label("Name me").check()
    expect(page.get_by_text("Your choice has been saved")).to_be_visible()
    search(page, service, q="leave")
    expect(region(page, "People to ask")).to_contain_text("Nobody")
    expect(page.get_by_role("link", name="Volunteer")).to_have_count(0)
