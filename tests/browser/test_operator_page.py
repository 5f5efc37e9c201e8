import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.browser.sites import ADMIN_KEY, API_KEY
from tests.worker import reading


def unlock(page, key):
    page.get_by_label("Admin key").fill(key)
    page.keyboard.press("Enter")


def region(page, name):
    return page.get_by_role("region", name=name)


def test_the_page_takes_the_admin_key_and_has_something_to_say_on_a_new_installation(page, service):
    page.goto(f"{service.ui}operator")
    unlock(page, API_KEY)
    expect(page.get_by_role("alert")).to_contain_text("admin key")
    unlock(page, ADMIN_KEY)
    expect(region(page, "Generations")).to_contain_text("no generation yet")
    expect(region(page, "Interleaving")).to_contain_text("No interleaved search")
    page.get_by_role("button", name="Lock").click()
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_an_operator_sees_how_it_is_going_and_rolls_back(page, service):
    for user in "ana", "bo", "cy":
        service.call("POST", "/_rerank/search", {"query": "<b>zebra</b>", "user": user})
    rated = [reading(f"p{n % 5}", f"d{n % 7}", n, dwell=n % 10 * 8, rating=1 + n % 10) for n in range(120)]
    first = service.learn(*(event for pair in rated for event in pair))
    now = {"time": datetime.now(UTC).isoformat()}
    search, visit = reading("di", "d1", hits=["d0", "d1"])
    service.learn(search | now | {"teams": ["engine", "reranker"]}, visit | now)

    page.goto(f"{service.ui}operator")
    unlock(page, ADMIN_KEY)
    expect(region(page, "Traffic").get_by_role("row", name="/_rerank/search").locator("td").nth(1)).to_have_text("3")
    expect(region(page, "Fallbacks").get_by_role("listitem")).to_have_text(re.compile("Nothing .*3"))
    expect(region(page, "find nothing").get_by_role("cell")).to_have_text(["<b>zebra</b>", "3", "0"])
    expect(region(page, "Interleaving")).to_contain_text("Too close to call yet. Ours won 100%")
    expect(region(page, "Learned rules").get_by_role("img")).to_have_count(4)
    expect(region(page, "Learned rules").get_by_role("listitem").first).to_contain_text("If task weight is")
    expect(region(page, "Predicted").locator("circle")).to_have_count(120)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name=first.id)).to_contain_text("Serving")
    assert service.worker.stores.shared.read().generation == first.id
