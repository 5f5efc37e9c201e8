"""The OpenAPI document, generated from the types that the routes read and write."""

import re
from functools import cache
from typing import Any, NamedTuple

import msgspec

from reranker import __version__
from reranker.core.events import Feedback, Name, TaskProfile
from reranker.service.privacy.people import PersonalData
from reranker.service.search.experts import People
from reranker.service.search.messages import RerankReply, RerankRequest
from reranker.service.search.searching import Page
from reranker.web import schemas

Json = dict[str, Any]


class Operation(NamedTuple):
    summary: str
    reply: Any
    body: Any = None
    query: Any = None
    schemes: tuple[str, ...] = ("key", "token")


KEY = ("key",)
OPERATIONS = {
    "POST ": Operation("Reorder hits", RerankReply, RerankRequest, schemes=KEY),
    "POST /search": Operation("Search, rerank and return one page", Page, schemas.SearchRequest),
    "POST /events": Operation("Report searches and visits", schemas.Recorded, Feedback | list[Feedback]),
    "POST /ubi_queries": Operation("Report queries, as UBI's JavaScript client does", schemas.Recorded, list[Json]),
    "POST /ubi_events": Operation("Report events, as UBI's JavaScript client does", schemas.Recorded, list[Json]),
    "GET /experts": Operation("Name people for a query", People, query=schemas.ExpertsQuery),
    "GET /related": Operation("Suggest documents beside one", schemas.Related, query=schemas.RelatedQuery),
    "POST /tokens": Operation("Sign a browser's token", schemas.TokenReply, schemas.TokenRequest, schemes=KEY),
    "GET /users/{user}": Operation("See a person's data", PersonalData, schemes=KEY),
    "DELETE /users/{user}": Operation("Erase a person", schemas.Erased, schemes=KEY),
    "GET /users/{user}/consent": Operation("See a person's choices", schemas.ConsentRequest),
    "PUT /users/{user}/consent": Operation("Opt out, or volunteer", schemas.ConsentRequest, schemas.ConsentRequest),
    "GET /users/{user}/profiles": Operation("List task profiles", schemas.Profiles),
    "GET /users/{user}/profiles/{name}": Operation("See a task profile", TaskProfile),
    "PUT /users/{user}/profiles/{name}": Operation("Save a task profile", TaskProfile, schemas.ProfileRequest),
    "DELETE /users/{user}/profiles/{name}": Operation("Delete a task profile", schemas.Deleted),
    "GET /health": Operation("Liveness", schemas.Status, schemes=()),
    "GET /ready": Operation("Readiness", schemas.Status, schemes=()),
    "GET /metrics": Operation("Prometheus metrics", str, schemes=KEY),
    "GET /openapi.json": Operation("This document", Json, schemes=()),
}
SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "X-Reranker-Key"},
    "token": {"type": "apiKey", "in": "header", "name": "X-Reranker-Token"},
}


@cache
def document() -> Json:
    kinds = [schemas.Failure, Name]
    kinds += [kind for each in OPERATIONS.values() for kind in (each.reply, each.body, each.query) if kind]
    inline, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, inline, strict=True))
    paths: dict[str, Json] = {}
    for route, operation in OPERATIONS.items():
        method, path = route.split(" ")
        described = _described(operation, schema_of)
        described["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": schema_of[Name]}
            for name in re.findall(r"{(\w+)}", path)
        ]
        if operation.query:
            described["parameters"] += _parameters(components.pop(operation.query.__name__))
        paths.setdefault(f"/_rerank{path}", {})[method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "reranker", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": SCHEMES},
    }


def _described(operation: Operation, schema_of: dict[Any, Json]) -> Json:
    def content(kind: Any) -> Json:
        return {"content": {"text/plain" if kind is str else "application/json": {"schema": schema_of[kind]}}}

    return {
        "summary": operation.summary,
        "security": [{scheme: []} for scheme in operation.schemes],
        "responses": {
            "200": {"description": "Success", **content(operation.reply)},
            "default": {"description": "An error", **content(schemas.Failure)},
        },
        **({"requestBody": {"required": True, **content(operation.body)}} if operation.body else {}),
    }


def _parameters(schema: Json) -> list[Json]:
    """A query string has no null: an optional parameter is left out."""
    return [
        {"name": name, "in": "query", "required": name in schema["required"], "schema": field.get("anyOf", [field])[0]}
        for name, field in schema["properties"].items()
    ]
