"""The OpenAPI document describes the API, and nothing that it allows or forbids makes the service fail."""

import re

import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from reranker.service.background_jobs import BackgroundJobs
from reranker.web.openapi import OPERATIONS, document
from tests.worker import IDS, crowd

ADMIN = {"X-Reranker-Key": "admin"}
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


def test_the_document_is_valid_and_covers_the_api(start):
    worker = start()
    schemathesis.openapi.from_dict(worker.call("GET", "/_rerank/openapi.json")).validate()
    rules = [rule for rule in worker.app.url_map.iter_rules() if not rule.endpoint.startswith(("pages.", "site."))]
    served = {
        (method.lower(), re.sub(r"<(?:path:)?(\w+)>", r"{\1}", rule.rule))
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert served == {(method, path) for path, methods in document()["paths"].items() for method in methods}


def test_generated_requests_get_no_server_error_and_replies_as_described(start, monkeypatch):
    monkeypatch.setattr(BackgroundJobs, "_train_if_due", lambda self: None)
    worker = start(admin_key=("admin",))
    worker.client.environ_base["HTTP_X_RERANKER_KEY"] = "admin"
    worker.stores.engine.index({"id": id, "title": "Parental leave 0"} for id in [*IDS, "0"])
    worker.report(*crowd("d2"))
    worker.train()
    schema = schemathesis.openapi.from_wsgi("/_rerank/openapi.json", worker.app)
    schema.config.generation.update(with_security_parameters=False)
    succeeded = set()

    for route in OPERATIONS:
        method, path = route.split(" ")
        operation = schema[f"/_rerank{path}"][method]
        takes_input = "{" in path or OPERATIONS[route].body or OPERATIONS[route].query
        for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:

            @settings(max_examples=10 if "{" in path else 40, suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(generation_mode=mode))
            def check(route, case):
                if case.call_and_validate(headers=ADMIN, checks=CHECKS).status_code == 200:
                    succeeded.add(route)

            check(route)

    # These need something that exists, which chance seldom names.
    assert {route for route in OPERATIONS if not re.search("name|related", route)} <= succeeded
    related = schema["/_rerank/related"]["GET"].Case(query={"doc": "d1"})
    assert related.call_and_validate(headers=ADMIN, checks=CHECKS).json()["hits"]
    assert worker.train()  # Whatever was accepted can be learned from.
