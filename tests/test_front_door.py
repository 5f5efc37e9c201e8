"""The public names, as an application uses them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import reranker
from reranker import InvalidInput, Reranker, Settings, create_app
from tests.worker import crowd

HITS = [{"_id": f"d{n}", "_score": 8 - n / 10} for n in range(10)]


def test_the_manuals_examples_run(tmp_path):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).endswith(b"operations.health\n")


def test_every_public_name_can_be_imported():
    assert [getattr(reranker, name).__name__ for name in reranker.__all__] == reranker.__all__


def test_it_gives_what_the_route_gives_and_leaves_the_callers_hits_alone(start):
    worker, hits = start(), [dict(hit) for hit in HITS]
    with Reranker(worker.settings) as ours:
        assert ours.report(*crowd("d4")) == 12
        worker.train()
        reply = ours.rerank("parental leave", hits, user="ana", log=False)
    assert reply.hits == worker.rerank(user="ana", log=False)["hits"]
    assert (reply.hits[0]["_id"], hits) == ("d4", HITS)


def test_bad_input_is_named(tmp_path):
    with Reranker(data_dir=tmp_path) as ours:
        with pytest.raises(InvalidInput, match="query"):
            ours.rerank("q" * 5_000, HITS)
        with pytest.raises(InvalidInput, match="_id"):
            ours.rerank("q", [{"id": 1}])
        with pytest.raises(InvalidInput, match="search or visit"):
            ours.report({"type": "consent", "user": "ana"})
    with pytest.raises(InvalidInput, match="data_dir"):
        Reranker(data_directory=tmp_path)


def test_a_hook_sees_every_route(tmp_path, cluster_url):
    from flask import request

    app, seen = create_app(Settings(data_dir=tmp_path, cluster_url=(cluster_url,))), set()

    @app.before_request
    def answer():
        seen.add(request.endpoint)
        return "hooked"

    for rule in app.url_map.iter_rules():
        path = re.sub(r"<[^>]*>", "profiles", rule.rule.replace("<path:user>", "ana"))
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            assert app.test_client().open(path, method=method).text == "hooked"
    app.extensions["reranker"].close()
    assert seen == set(app.view_functions) >= {"api.rerank", "proxy"}
