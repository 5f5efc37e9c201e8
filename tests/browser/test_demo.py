import re

from click.testing import CliRunner
from playwright.sync_api import expect

from perf.installation import Installation
from perf.servers import free_port, wait_until
from reranker.cli import main
from tests.browser.sites import region


def test_the_demo_prints_its_showcase_and_serves_and_keeps_its_data_apart_from_an_installation(page, tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    installation = Installation(tmp_path / "real", api_key="a real key", redis_url=f"redis://{nowhere}")
    (installation.folder / "reranker.toml").write_text(f'cluster_url = ["http://{nowhere}"]')
    kept = installation.folder / "reranker-demo"

    with installation.serving(command="demo") as served:
        address = f"{served.url}/_rerank/ui/"
        wait_until(lambda: served.output().rstrip().endswith(address))
        assert "simulated" in served.output()
        assert served.output().count("People to ask: ") == 2
        (before, engineers), (same, accountants) = re.findall(r"^1 +(.+?)  +(.+?) *$", served.output(), re.MULTILINE)
        assert before == same
        assert len({before, engineers, accountants}) == 3
        assert f"keeps its data in {kept}" in served.output()

        page.goto(served.url)
        page.get_by_role("link", name="release").click()
        expect(page.locator(".result h3 a").first).to_have_text(engineers)
        page.get_by_label("You are").select_option("amara")
        expect(page.locator(".result h3 a").first).to_have_text(accountants)
        page.locator(".result h3 a").last.click()
        with page.expect_response(lambda reply: "rating" in (reply.request.post_data or "")):
            page.get_by_role("radio", name="4").check()
        rated = page.url.removeprefix(served.url)

        page.get_by_role("link", name="Operator").click()
        expect(page.get_by_role("banner")).to_contain_text("simulated")
        expect(region(page, "Did it help?")).to_contain_text("Our order is better")
        expect(region(page, "Over time").locator(".series.control")).to_have_count(8)
        expect(region(page, "Queries that gained")).to_contain_text("release")
        page.get_by_text("Inside the model").click()
        expect(region(page, "Learned rules").get_by_role("img")).to_have_count(4)
        rule = re.compile(r"If \w+ is \w+ and \w+ is \w+, then [+−]\d")
        expect(region(page, "Learned rules").get_by_role("listitem").first).to_have_text(rule)
        expect(page.get_by_role("button", name="Roll back")).to_have_count(1)
        page.get_by_role("button", name="Train now").click()
        expect(page.get_by_role("button", name="Roll back")).to_have_count(2, timeout=120_000)
    assert sorted(path.name for path in installation.folder.iterdir()) == ["reranker-demo", "reranker.toml"]

    with installation.serving(command="demo") as served:
        page.goto(served.url + rated)
        page.get_by_label("You are").select_option("amara")
        expect(page.get_by_role("radio", name="4")).to_be_checked()


def test_the_demo_refuses_a_folder_of_other_data_and_commands_beside_it_point_to_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reranker-demo").mkdir()
    assert "add --data-dir reranker-demo" in CliRunner().invoke(main, ["train"]).stderr
    assert "holds other data" in CliRunner().invoke(main, ["demo", "--data-dir", "reranker-data"]).stderr
