import re

from playwright.sync_api import expect

from perf.installation import Installation
from perf.servers import free_port, wait_until


def test_the_demo_prints_its_showcase_and_serves_without_touching_an_installation(page, tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    installation = Installation(tmp_path / "real", api_key="a real key", redis_url=f"redis://{nowhere}")
    (installation.folder / "reranker.toml").write_text(f'cluster_url = ["http://{nowhere}"]')
    (temporary := tmp_path / "temporary").mkdir()
    installation.environment["TMPDIR"] = str(temporary)

    with installation.serving(command="demo") as served:
        address = f"{served.url}/_rerank/ui/"
        wait_until(lambda: served.output().rstrip().endswith(address))
        assert "simulated" in served.output()
        assert served.output().count("People to ask: ") == 2
        (before, engineers), (same, accountants) = re.findall(r"^1 +(.+?)  +(.+?) *$", served.output(), re.MULTILINE)
        assert before == same
        assert len({before, engineers, accountants}) == 3

        page.goto(f"{address}?q=release")
        expect(page.locator(".result h3 a").first).to_have_text(engineers)
        page.get_by_label("You are").select_option("amara")
        expect(page.locator(".result h3 a").first).to_have_text(accountants)
        page.get_by_role("link", name="Operator").click()
        expect(page.get_by_role("region", name="Generations")).to_contain_text("Serving")
        expect(page.get_by_role("banner")).to_contain_text("simulated")
    assert [path.name for path in installation.folder.iterdir()] == ["reranker.toml"]
    assert list(temporary.glob("reranker-demo-*")) == []
