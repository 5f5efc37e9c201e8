from flask import Flask, Response

from perf.client import RERANKED, drive, encode
from perf.report import Target


def test_the_client_times_every_request_and_keeps_the_wrong_replies(listen):
    app, padding = Flask(__name__), b" " * 300_000
    replies = {
        "long": lambda: padding + RERANKED,
        "streamed": lambda: Response(iter([padding, RERANKED])),
        "fallback": lambda: b'"reranked":false',
        "refused": lambda: (RERANKED, 503),
    }
    app.get("/<name>")(lambda name: replies[name]())
    paths = ["/long", "/streamed", "/fallback", "/refused"] * 3
    timing = drive(listen(app), map(encode, paths), RERANKED, connections=len(paths))
    assert len(timing.latencies) == 12
    assert sorted(reply.split()[1] for reply in timing.wrong) == [b"200"] * 3 + [b"503"] * 3


def test_a_target_is_met_only_on_the_right_side_of_its_limit_and_without_wrong_replies():
    assert [Target("", measured, "at least", 3).met for measured in (2.9, 3, 4)] == [False, True, True]
    assert [Target("", measured, "at most", 3).met for measured in (2.9, 3, 4)] == [True, True, False]
    assert not Target("", 4, "at least", 3, wrong=1).met
