from datetime import UTC, datetime
from importlib import import_module

from click.testing import CliRunner
from playwright.sync_api import expect

from perf.servers import wait_until
from reranker.cli import main
from tests.browser.sites import ADMIN_KEY, API_KEY, region
from tests.worker import reading


def unlock(page, key):
    page.get_by_label("Admin key").fill(key)
    page.keyboard.press("Enter")


def test_the_page_takes_the_admin_key_and_has_something_to_say_on_a_new_installation(page, service):
    page.goto(f"{service.ui}operator")
    unlock(page, API_KEY)
    expect(page.get_by_role("alert")).to_contain_text("admin key")
    unlock(page, ADMIN_KEY)
    expect(region(page, "Generations")).to_contain_text("no generation yet")
    expect(region(page, "Did it help?")).to_contain_text("No searches were logged")
    page.get_by_role("button", name="Lock").click()
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_an_operator_sees_how_it_is_going_and_rolls_back(page, service):
    for user in "ana", "bo", "cy":
        service.call("POST", "/_rerank/search", {"query": "<b>zebra</b>", "user": user})
    rated = [reading(f"p{n % 5}", f"d{n % 7}", n, dwell=n % 10 * 8, rating=1 + n % 10) for n in range(120)]
    first = service.learn(*(event for pair in rated for event in pair))
    now = {"time": datetime.now(UTC).isoformat()}
    search, visit = reading("di", "d1", hits=["d0", "d1"])
    service.learn(search | now | {"teams": ["engine", "reranker"], "arm": "interleaved"}, visit | now)

    page.goto(f"{service.ui}operator")
    unlock(page, ADMIN_KEY)
    expect(region(page, "Traffic").get_by_role("row", name="/_rerank/search").locator("td").nth(1)).to_have_text("3")
    expect(region(page, "not reranked").get_by_role("listitem")).to_contain_text("100% (3) Nothing has been learned")
    expect(region(page, "not reranked").get_by_role("listitem")).to_contain_text("run reranker train")
    expect(region(page, "Queries that fail").get_by_role("cell")).to_have_text(["<b>zebra</b>", "3", "0"])
    expect(region(page, "Did it help?")).to_contain_text("won 1, lost 0 and tied 0")
    expect(page.get_by_text("Learned rules")).to_be_hidden()
    page.get_by_text("Inside the model").click()
    expect(region(page, "thesis method").get_by_role("img")).to_have_count(4)
    expect(region(page, "thesis method").get_by_role("listitem").first).to_contain_text("If task weight is")
    expect(region(page, "Predicted").locator("circle")).to_have_count(120)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name=first.id)).to_contain_text("Serving")
    assert service.worker.stores.shared.read().generation == first.id


def test_the_page_and_the_command_agree_on_the_mode(page, service):
    def command(*arguments):
        return CliRunner().invoke(main, ["mode", *arguments, "--data-dir", service.worker.settings.data_dir]).stdout

    assert command("on", "--pilot", "ana") == "on for ana, and shadow for the rest\n"
    page.goto(f"{service.ui}operator")
    unlock(page, ADMIN_KEY)
    expect(region(page, "Roll-out")).to_contain_text("The mode is on for ana, and shadow for the rest.")
    page.get_by_label("People with our order").fill("50")
    page.get_by_label("Searches interleaved").fill("10")
    page.get_by_role("button", name="Change the mode").click()
    told = "on for ana and 50% of other people, and shadow for the rest, with 10% of reranked searches interleaved"
    expect(region(page, "Roll-out")).to_contain_text(told)
    assert command() == f"{told}\n"


def test_a_long_journal_is_read_by_another_process_while_the_page_answers(service, monkeypatch):
    monkeypatch.setattr(import_module("reranker.web.pages.operating"), "MOST_EVENTS", 0)
    service.call("POST", "/_rerank/search", {"query": "leave", "user": "ana"})
    service.worker.service.recorder.flush()
    assert service.call("GET", "/_rerank/ui/api/report")["words"]["headline"] == "The journal is being read."
    wait_until(lambda: service.call("GET", "/_rerank/ui/api/report")["coverage"] == 1, seconds=90)
    assert service.call("GET", "/_rerank/ui/api/report")["arms"]["reranked"]["searches"] == 1
