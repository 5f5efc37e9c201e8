"""The pages as they are deployed: the real server over a cluster, its journal and Redis, behind nginx."""

import json

import pytest
from playwright.sync_api import expect

import es_setup
from perf.installation import Installation
from perf.servers import wait_until
from reranker.core.events import Search, encode_event
from tests.browser.nginx import PASSWORD, executable, sign_on_proxy
from tests.browser.sites import ADMIN_KEY, HANDBOOK, SIGNON_KEY, parts, region, titles

USER = "josé"


@pytest.fixture(scope="session")
def nginx():
    """For the session, so that it is installed before Playwright starts its event loop."""
    return executable()


@pytest.fixture
def installation(tmp_path, cluster_url, connection, index_name, redis_url, redis_prefix):
    people = {"people": [{"id": USER, "name": "José Peña", "groups": ["légal"]}]}
    (tmp_path / "people.json").write_text(json.dumps(people))
    connection.call(
        "PUT", f"/_scripts/{index_name}", {"script": {"lang": "mustache", "source": es_setup.search_template()}}
    )
    cluster = {"cluster_url": cluster_url, "index": index_name, "template": index_name, "search_auth": "any:one"}
    stores = {"journal": "cluster", "journal_index": f"{index_name}-journal", "redis_url": redis_url}
    patient = {"redis_prefix": redis_prefix, "cache_timeout": 2}
    keys = {"admin_key": ADMIN_KEY, "signon_key": SIGNON_KEY}
    yield Installation(tmp_path, **cluster, **stores, **patient, **keys, people_file=tmp_path / "people.json")
    connection.call("DELETE", f"/_scripts/{index_name}")


def test_a_person_searches_rates_and_erases_and_the_operator_sees_it(browser, installation, nginx):
    policies = json.dumps({"term": {"type": "policy"}})
    with (
        installation.stores() as stores,
        installation.serving() as served,
        sign_on_proxy(nginx, served.url, SIGNON_KEY, policies, [USER]) as url,
        browser.new_context(http_credentials={"username": USER, "password": PASSWORD}) as context,
    ):
        stores.engine.index(HANDBOOK)
        page, ui = context.new_page(), f"{url}/_rerank/ui/"
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{ui}?q=leave")
        expect(page.locator(".identity")).to_have_text("José Peña")
        expect(titles(page)).to_have_text(parts("ZWTQN"))
        titles(page).last.click()
        with page.expect_response(lambda reply: "rating" in (reply.request.post_data or "")):
            page.get_by_role("radio", name="10").check()
        page.goto(f"{ui}?q=leave&compare=on")
        expect(titles(page).first).to_have_text("Leave, part N1")
        wait_until(lambda: stores.journal.of_user(USER, Search))

        page.goto(f"{ui}operator")
        page.get_by_label("Admin key").fill(ADMIN_KEY)
        page.keyboard.press("Enter")
        expect(region(page, "Did it help?").get_by_role("row", name="People")).to_have_text("People10")

        page.goto(f"{ui}data")
        expect(region(page, "Visits")).to_contain_text("Leave, part N1")
        expect(region(page, "Your history")).to_contain_text("being in: légal")
        page.get_by_role("button", name="Erase my history").click()
        expect(page.get_by_text("Nothing is held about you")).to_be_visible()
        assert not any(USER.encode() in encode_event(event) for event in stores.journal.events())
        assert list(stores.settings.data_dir.glob("reports/*")) == []
        page.goto(f"{ui}?q=leave")
        expect(titles(page)).to_have_text(parts("ZWTQN"))
