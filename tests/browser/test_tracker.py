import gzip
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from perf.servers import wait_until
from reranker.core.events import VISIT_SIGNALS, encode_event
from reranker.web.pages import STATIC
from tests.browser.chromium import real_tabs
from tests.browser.sites import Intranet, listening

LONG_TEXT = '<p>Confidential words</p><input aria-label="Note"><div style="height: 4000px"></div>'
# Playwright's routes and offline mode miss some requests from a page that is closing, so its own fetch must fail.
CUT_OFF = """const real = fetch;
    window.fetch = (url, options) => `${url}`.endsWith("/events") ? Promise.reject() : real(url, options)"""


@pytest.fixture
def intranets(serve):
    """Two, on different origins, both listed."""
    with ExitStack() as running:
        sites = Intranet(), Intranet()
        for site in sites:
            site.url = running.enter_context(listening(site.app))
        service = serve(origins=tuple(site.url for site in sites))
        for site in sites:
            site.service = service
        yield sites


@pytest.fixture
def intranet(intranets):
    return intranets[0]


@pytest.fixture
def service(intranet):
    return intranet.service


def results(intranet, href, tag="", link=""):
    """A page of two results from a search by Ana, the second of which links to `href`. Returns its URL and id."""
    asked = {"query": "leave", "user": "ana", "task": "hiring", "size": 1}
    search = intranet.service.call("POST", "/_rerank/search", asked)["search_id"]
    body = f"""<ol data-reranker-search="{search}">
        <li data-reranker-doc="d0"><a href="/other">First</a>
        <li data-reranker-doc="d1"><a href="{href}" {link}><b>Second</b></a></ol>"""
    return intranet.page("results", body, tag), search


def outbox(page):
    return page.evaluate(
        "Object.entries(localStorage).flatMap(([key, report]) => key.includes('outbox') ? JSON.parse(report) : [])"
    )


def test_the_tracker_is_under_five_kilobytes_gzipped():
    assert len(gzip.compress((STATIC / "tracker.js").read_bytes(), 6)) < 5_000


def test_a_plain_page_on_another_origin_reports_what_was_shown_and_every_signal(page, intranet, service):
    url, search = results(intranet, intranet.page("doc", LONG_TEXT, 'data-doc="d1"'))
    page.goto(url)
    page.get_by_text("Second").click()
    page.wait_for_url(f"{intranet.url}/doc")
    page.mouse.move(50, 300)
    page.get_by_text("Confidential").dblclick(position={"x": 10, "y": 5})
    for key in "Control+c", "PageDown", "Control+d", "Control+s":
        page.keyboard.press(key)
    page.keyboard.press("ArrowDown", delay=100)
    page.mouse.click(page.viewport_size["width"] - 5, 500, delay=100)
    page.get_by_label("Note").press_sequentially("a secret")
    page.keyboard.press("ArrowLeft")
    page.pdf()

    visit = service.visit(lambda visit: visit.printed)
    assert (visit.user, visit.search, visit.query, visit.task, visit.doc) == ("ana", search, "leave", "hiring", "d1")
    assert [signal for signal in VISIT_SIGNALS if not getattr(visit, signal)] == []
    assert (visit.copies, visit.page_keys, visit.arrow_keys, visit.scrollbar_clicks) == (1, 1, 1, 1)
    wait_until(lambda: service.history().searches[0].shown == ["d0", "d1"])
    stored = b"".join(map(encode_event, service.worker.stores.journal.events()))
    assert b"secret" not in stored
    assert b"Confidential" not in stored


def test_a_visit_is_followed_into_a_new_tab_and_survives_its_closing(page, intranet, service):
    document = intranet.page("doc", LONG_TEXT, 'data-doc="d1"')
    url, search = results(intranet, document, link='target="_blank" rel="noopener"')
    page.goto(url)
    with (
        page.context.expect_page() as opening,
        page.context.expect_event("requestfinished", lambda r: "token" in r.url),
    ):
        page.get_by_text("Second").click()
    tab = opening.value
    tab.wait_for_load_state()
    assert tab.url == document
    tab.get_by_text("Confidential").click(click_count=3)
    tab.close(run_before_unload=True)
    assert service.visit(lambda visit: visit.clicks == 3).search == search


@pytest.mark.parametrize("listed", [True, False])
def test_a_document_on_a_third_origin_joins_the_search_that_showed_it_once(page, intranets, service, listed):
    search_site, library = intranets
    document = library.page("doc", LONG_TEXT, 'data-doc="d1"')
    url, search = results(search_site, document, f'data-sites="{library.url}"' * listed)
    page.goto(url)
    wait_until(lambda: len(service.history().searches[0].shown) == 2)
    page.get_by_text("Second").click()
    page.wait_for_url(document)
    page.keyboard.press("Control+d")
    visit = service.visit(lambda visit: visit.bookmarked)
    assert (visit.search, visit.query) == (search, "leave")


def test_a_hidden_tab_adds_no_dwell(executable, intranet, service, tmp_path):
    # The page rates itself whenever it is ready to be hidden, which tells the test when to go on.
    ready = """<script>let turn = 0; const soon = () => setTimeout(() => reranker.rate(++turn), 1200);
        onload = soon; document.onvisibilitychange = () => document.hidden ? reranker.mark("saved") : soon()</script>"""
    with real_tabs(executable, tmp_path) as tabs:
        tab = tabs.open(intranet.page("doc", ready, 'data-doc="d1"'))
        began = service.visit(lambda visit: visit.rating == 1).timestamp
        tabs.open("about:blank")
        before = service.visit(lambda visit: visit.saved).dwell
        time.sleep(hidden := 2.5)
        tabs.show(tab)
        last = service.visit(lambda visit: visit.rating == 2).dwell
        tabs.close(tab)
        dwell = service.visit(lambda visit: visit.dwell > last).dwell
    assert 0 < before < last < dwell < time.time() - began - hidden


def test_dwell_on_a_page_without_the_tag_is_estimated_from_the_return(page, intranet, service):
    page.clock.install()
    page.goto(results(intranet, intranet.page("plain", "No tag here", None))[0])
    page.get_by_text("Second").click()
    page.wait_for_url("**/plain")
    page.clock.fast_forward(90_000)
    page.go_back()
    visit = service.visit(lambda visit: visit.dwell)
    assert 90 <= visit.dwell < 120
    assert visit.scrolls is None


def test_measured_dwell_is_not_replaced_by_the_time_away(page, intranet, service):
    page.clock.install()
    page.goto(results(intranet, intranet.page("doc", LONG_TEXT, 'data-doc="d1"'))[0])
    page.get_by_text("Second").click()
    page.wait_for_url("**/doc")
    page.clock.fast_forward(600_000)  # As when the computer sleeps.
    page.go_back()
    page.wait_for_load_state()
    wait_until(lambda: not outbox(page))
    assert service.visit(lambda visit: visit.dwell).dwell < 60


def test_reports_outlast_an_outage_and_a_closed_tab_and_count_once(page, intranet, service):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.context.route("**/events", lose_the_reply)
    page.goto(intranet.page("doc", LONG_TEXT, 'data-doc="d1"'))
    with page.expect_event("requestfailed"):
        page.keyboard.press("Control+d")
    page.evaluate(f"() => {{ {CUT_OFF} }}")
    page.context.unroute("**/events")
    page.get_by_text("Confidential").click()
    page.goto("about:blank")
    assert service.visit().clicks == 0

    later = page.context.new_page()
    later.goto(intranet.page("home", "Welcome"))
    assert service.visit(lambda visit: visit.clicks).clicks == 1
    wait_until(lambda: not outbox(later))


def test_a_report_too_large_to_keep_alive_is_delivered(page, intranet, service):
    docs = [f"文書{number}" * 20 for number in range(400)]
    page.goto(intranet.page("app", "An app"))
    page.evaluate("(docs) => reranker.shown({ query: 'everything', docs })", docs)
    wait_until(lambda: not outbox(page))
    assert [search.shown for search in service.history().searches] == [docs]


def test_a_refused_token_is_renewed_through_the_callback(page, intranet, service):
    intranet.pages["doc"] = f"""<script>const tokens = ["expired", "{service.token("ana")}"];
        window.rerankerToken = async () => tokens.shift()</script>
        <script src="{service.url}/_rerank/tracker.js" data-doc="d1" defer></script>"""
    page.goto(f"{intranet.url}/doc")
    with page.expect_response(lambda response: response.status == 401):
        page.keyboard.press("Control+d")
    assert service.visit().user == "ana"


def hand_over(page, intranet, user):
    """Leave the page, end any outage, and sign this person in."""
    page.goto("about:blank")
    intranet.user, intranet.gives_tokens = user, True


@pytest.mark.parametrize("named", [True, False])
def test_one_persons_unsent_reports_do_not_go_out_as_the_next_persons(page, intranet, service, named):
    intranet.user = "bo"
    cut_off = f"<script>{CUT_OFF}</script>"
    his = '<ol data-reranker-search data-reranker-query="grievance"><li data-reranker-doc="d1"></ol>'
    tag = 'data-doc="d1"' + ' data-user="bo"' * named
    page.goto(intranet.page("his", cut_off + his, tag), wait_until="networkidle")
    page.keyboard.press("Control+d")
    hand_over(page, intranet, "ana")
    page.goto(intranet.page("hers", "Text", 'data-doc="d2"' + ' data-user="ana"' * named))
    page.keyboard.press("Control+d")
    assert service.visit().doc == "d2"
    wait_until(lambda: [report.get("user") for report in outbox(page)] == ["bo", "bo"])
    assert service.history().searches == []


@pytest.mark.parametrize(("following", "kept"), [("bo", {("bo", "d1")}), ("ana", set())])
def test_what_is_read_while_there_are_no_tokens_is_kept_unless_the_browser_changes_hands(
    page, intranet, service, following, kept
):
    intranet.user = "bo"
    page.goto(intranet.page("home", "Welcome"), wait_until="networkidle")
    intranet.gives_tokens = False
    page.goto(intranet.page("first", "Text", 'data-doc="d1"'), wait_until="networkidle")
    page.keyboard.press("Control+d")
    hand_over(page, intranet, following)
    page.goto(intranet.page("second", "Text", 'data-doc="d2"'))
    page.keyboard.press("Control+d")
    wait_until(lambda: not outbox(page))
    assert {(visit.user, visit.doc) for visit in service.history().visits} == {(following, "d2"), *kept}


@pytest.mark.parametrize("tag", ['data-doc="d1"', None], ids=["his reading", "his click"])
def test_the_next_person_to_open_a_document_does_not_take_over_the_last_ones_visit(page, intranet, service, tag):
    intranet.user = "bo"
    link = f'<a data-reranker-doc="d1" href="{intranet.page("doc", "Text", tag)}">Open</a>'
    listed = f'<p data-reranker-search data-reranker-query="grievance">{link}'
    page.goto(intranet.page("results", listed), wait_until="networkidle")
    page.get_by_text("Open").click()
    page.wait_for_url("**/doc", wait_until="networkidle")
    hand_over(page, intranet, "ana")
    page.goto(intranet.page("doc", "Text", 'data-doc="d1"'), wait_until="networkidle")
    page.keyboard.press("Control+d")
    (hers,) = wait_until(lambda: [visit for visit in service.history().visits if visit.bookmarked])
    assert (hers.user, hers.query) == ("ana", None)


def test_a_single_page_app_reports_by_plain_calls(page, intranet, service):
    page.goto(intranet.page("app", "An app"))
    page.evaluate("""() => {
        const search = reranker.shown({ query: "holiday", task: "planning", docs: ["d3", "d4"] });
        reranker.clicked({ search, doc: "d4" });
        reranker.page("d4");
        reranker.rate(3);
    }""")
    page.get_by_text("An app").click()
    page.evaluate("reranker.rate(2); reranker.page(null)")
    page.get_by_text("An app").click()
    page.evaluate("reranker.mark('saved')")
    wait_until(lambda: not outbox(page))
    visit = service.visit()
    assert (visit.query, visit.task, visit.rating, visit.clicks, visit.saved) == ("holiday", "planning", 2, 1, False)
    assert [search.shown for search in service.history().searches] == [["d3", "d4"]]


def test_the_chosen_share_of_readers_is_asked_for_a_rating(page, intranet, service):
    page.clock.install()
    question = page.get_by_role("group", name="How useful")
    page.goto(intranet.page("unasked", "Text", 'data-doc="d1" data-ask="0"'))
    page.clock.run_for(20_000)
    expect(question).to_have_count(0)
    page.goto(intranet.page("asked", "Text", 'data-doc="d1" data-ask="1"'))
    page.clock.run_for(20_000)
    question.get_by_role("button", name="8").click()
    expect(question).to_have_count(0)
    assert service.visit(lambda visit: visit.rating).rating == 8
