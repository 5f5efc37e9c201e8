"""Task profiles, My data, and what the document page remembers."""

from playwright.sync_api import expect

from tests.browser.sites import MARKUP, PHONE, region, search, sign_on
from tests.worker import crowd, reading


def with_profiles(page, service, *names):
    for name in names:
        service.call("PUT", f"/_rerank/users/ana/profiles/{name}", {"description": "leave"})
    page.goto(f"{service.ui}profiles#token={service.token('ana')}")
    expect(page.get_by_role("button", name="Delete")).to_have_count(len(names))


def test_a_task_profile_can_be_saved_used_changed_and_deleted(page, service):
    page.goto(f"{service.ui}profiles#token={service.token('ana')}")
    page.get_by_label("Name").fill("Rules & more")
    page.get_by_label("What it is about").fill("leave")
    page.get_by_label("Type").fill("form")
    page.get_by_role("button", name="Save profile").click()
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Type").fill("policy")
    page.get_by_role("button", name="Save profile").click()
    expect(page.get_by_text("Type: policy")).to_be_visible()
    (profile,) = service.call("GET", "/_rerank/users/ana/profiles")["profiles"]
    assert (profile["name"], profile["wanted"]) == ("Rules & more", {"type": "policy"})
    page.get_by_role("link", name="Search with it").click()
    expect(page.locator(".summary")).to_contain_text("Rules & more")
    page.go_back()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("You have no profiles yet")).to_be_visible()


def test_a_token_can_opt_out_and_is_told_why_it_cannot_erase(page, service):
    page.goto(f"{service.ui}data#token={service.token('ana')}")
    expect(page.get_by_role("region", name="Your history")).to_contain_text("not read or erase")
    page.get_by_label("Opt out").check()
    expect(page.get_by_text("Your choice has been saved")).to_be_visible()
    assert service.call("GET", "/_rerank/users/ana/consent")["opted_out"]


def test_someone_signed_on_can_see_and_erase_their_history_and_keeps_their_bookmarks(page, service):
    service.call("POST", "/_rerank/events", crowd("d1", 2, query=MARKUP))
    sign_on(page, "p0")
    page.goto(f"{service.ui}document?doc=d1")
    page.get_by_role("button", name="Bookmark").click()
    page.goto(f"{service.ui}data#token=expired")
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(1)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Erase my history").click()
    expect(page.get_by_text("Nothing is held about you")).to_be_visible()
    assert service.visit().user == "p1"
    page.reload()
    expect(region(page, "In this browser")).to_contain_text("1 bookmark")


def test_no_profile_is_lost_by_a_slip_and_a_refusal_is_in_view_on_a_long_page(page, service):
    page.set_viewport_size(PHONE)
    with_profiles(page, service, *"abcdefgh")
    page.get_by_label("Name").fill("a")
    page.get_by_role("button", name="Save profile").click()
    expect(page.get_by_role("alert")).to_contain_text("already have a profile called “a”")
    assert service.call("GET", "/_rerank/users/ana/profiles/a")["description"] == "leave"

    page.route("**/profiles/h", lambda route: route.abort(), times=1)
    page.on("dialog", lambda dialog: dialog.accept())
    delete = page.get_by_role("button", name="Delete").first
    delete.click()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    # The halves of a slow double click, with the list redrawn between them.
    delete.click()
    expect(page.get_by_role("button", name="Delete")).to_have_count(7)
    delete.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.reload()
    expect(page.get_by_role("button", name="Delete")).to_have_count(7)


def test_nothing_claims_to_use_a_profile_of_someone_who_has_opted_out(page, service):
    service.learn(*crowd("d5", query="leave"))
    with_profiles(page, service, "Mine")
    service.call("PUT", "/_rerank/users/ana/consent", {"opted_out": True})
    page.reload()
    expect(page.get_by_text("your profiles are not used")).to_be_visible()
    expect(page.get_by_role("button", name="Edit")).to_be_visible()
    expect(page.get_by_role("link", name="Search with it")).to_have_count(0)
    search(page, service, q="leave", task="Mine")
    expect(page.locator(".summary")).to_have_text("14 results, ordered by what has helped others.")


def test_my_data_lists_everything_by_name_and_a_rated_document_shows_its_rating(page, serve, tmp_path):
    (tmp_path / "people.toml").write_text('tasks = [{ id = "t1", name = "Plan my leave" }]')
    service = serve(people_file=tmp_path / "people.toml")
    visits = [reading("ana", f"d{n}", 60 * n, f"words {n}", "t1", rating=1 + n % 10) for n in range(12)]
    service.call("POST", "/_rerank/events", [event | {"user": "ana"} for pair in visits for event in pair])
    service.call("PUT", "/_rerank/users/ana/profiles/Mine", {"description": "A new baby"})
    sign_on(page, "ana")
    page.goto(f"{service.ui}data")
    expect(region(page, "Task profiles")).to_contain_text("A new baby")
    for table in "Searches", "Visits":
        region(page, table).get_by_role("button", name="Older").click()
    expect(region(page, "Searches").get_by_role("row").last).to_contain_text("words 0Plan my leave")
    region(page, "Visits").get_by_role("link", name="Leave, part Y1").click()
    expect(page.get_by_role("radio", name="2", exact=True)).to_be_checked()


def test_with_a_token_only_this_browser_remembers_a_rating(page, service):
    service.call("POST", "/_rerank/events", reading("ana", "d2", rating=9))
    page.goto(f"{service.ui}document?doc=d1#token={service.token('ana')}")
    page.get_by_role("radio", name="7").check()
    page.goto(f"{service.ui}document?doc=d2")
    expect(page.get_by_role("radio", checked=False)).to_have_count(10)
    page.goto(f"{service.ui}document?doc=d1")
    expect(page.get_by_role("radio", name="7")).to_be_checked()
