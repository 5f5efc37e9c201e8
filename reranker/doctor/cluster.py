"""Checks of the cluster: that it answers, and has the indices, aliases and templates that the settings name."""

from collections import defaultdict
from typing import Any

import es_setup
from reranker.cluster.connection import ClusterError, Connection, authorization, segment
from reranker.core.documents import split_key
from reranker.core.errors import RerankerError
from reranker.core.settings import Settings
from reranker.doctor import documents
from reranker.doctor.findings import ROLE_FIX, Finding, Findings, attempt, listed, status_of
from reranker.engines.cluster import ClusterEngine
from reranker.engines.fields import Fields
from reranker.engines.schemas import field_params

OLDEST = {"Elasticsearch": (7, 17), "OpenSearch": (2, 0)}
RENDER_PERMISSION = (2, 12)  # Before it, secured OpenSearch had no permission that lets a caller render a template.
MOST_SAMPLED, SAMPLED_FROM_EACH = 20, 200
HEALTH_FIX = "See the cluster's own log, and its _cluster/health."
SEARCH_ROLE_FIX = (
    "Give RERANKER_SEARCH_AUTH the role that `reranker setup --role elasticsearch --for search` (or opensearch) prints."
)


def reach(connection: Connection) -> Finding:
    try:
        about = connection.call("GET", "/")["version"]
        product = "OpenSearch" if about.get("distribution") == "opensearch" else "Elasticsearch"
        version = tuple(map(int, about["number"].split(".")[:2]))
    except (LookupError, TypeError, ValueError, AttributeError):
        return Finding("cluster", "fault", "What answers is not a search cluster.", "Correct RERANKER_CLUSTER_URL.")
    except RerankerError as error:
        # Nothing but this check asks for the version, so our role does not allow it. Some services have no such route.
        if status_of(error) in (403, 405):
            return Finding("cluster", "ok", "It answers, and knows the credentials.")
        if status_of(error) == 401:
            fix = 'Set RERANKER_CLUSTER_AUTH to "name:password", "ApiKey ..." or "Bearer ...".'
            return Finding("permissions", "fault", str(error), fix)
        fix = "Start the cluster, or correct RERANKER_CLUSTER_URL. For a private CA, set RERANKER_CLUSTER_CA."
        return Finding("cluster", "fault", str(error), fix)
    if version < OLDEST[product]:
        fix = f"Upgrade it to {'.'.join(map(str, OLDEST[product]))} or later."
        return Finding("cluster", "fault", f"{product} {about['number']} is too old.", fix)
    if product == "OpenSearch" and version < RENDER_PERMISSION:
        detail = f"OpenSearch {about['number']} has no permission for rendering a search template."
        return Finding("cluster", "warning", detail, "If its security plugin is on, upgrade it to 2.12 or later.")
    return Finding("cluster", "ok", f"{product} {about['number']} answers.")


def examine(engine: ClusterEngine, settings: Settings) -> Findings:
    yield from attempt("templates", HEALTH_FIX, _templates(engine.connection, settings))
    yield from attempt("collections", HEALTH_FIX, _collections(engine, settings))


def _templates(connection: Connection, settings: Settings) -> Findings:
    try:
        changes = es_setup.plan(connection, settings)
    except ClusterError as error:
        if error.status != 403:
            raise
        yield Finding("templates", "ok", "These credentials cannot read templates, so they are not compared with ours.")
        return
    for change in changes:
        subject = f"The {change.kind} {change.name}"
        if change.action == "update":
            yield Finding("templates", "warning", f"{subject} is out of date.", "Run `reranker setup`.")
        elif change.action == "create":  # If searches need it, running one shows that.
            yield Finding("templates", "warning", f"{subject} is not installed.", "Run `reranker setup`.")
        else:
            whose = "the site's own" if change.action == "foreign" else "up to date"
            yield Finding("templates", "ok", f"{subject} is {whose}.")


def _collections(engine: ClusterEngine, settings: Settings) -> Findings:
    connection = engine.connection
    connection.call("GET", "/_alias/*")  # The engine would carry on without them, and lose evidence at a reindex.
    reached = {name: _capabilities(connection, name) for name in (settings.index, *settings.collections)}
    members = defaultdict(set)
    for name, found in reached.items():
        for index in found["indices"]:
            members[split_key(engine.keys([{"_index": index, "_id": "any"}])[0])[0]].add(index)
        if not found["indices"] and name != settings.index:
            fix = f"Correct it. If it is right, the service may not read those indices. {ROLE_FIX}"
            yield Finding("collections", "warning", f"The pattern {name} in `collections` fits no index.", fix)
    for collection, indices in members.items():
        yield Finding("collections", "ok", f"{collection} is made of {listed(indices)}.")

    if not reached[settings.index]["indices"]:
        fix = "Set RERANKER_INDEX to the index or alias that people search, or add documents with `reranker index`."
        yield Finding("collections", "fault", f"The service can see no index or alias {settings.index}.", fix)
        return
    yield from attempt("documents", HEALTH_FIX, _documents(engine, settings, set().union(*members.values())))
    yield from _widening(connection, settings)
    fix = "Run `reranker setup`. If the template is the site's own, correct it, or RERANKER_TEMPLATE."
    yield from attempt(
        "search", fix, _search(connection, settings), SEARCH_ROLE_FIX if settings.search_auth else ROLE_FIX
    )


def _documents(engine: ClusterEngine, settings: Settings, indices: set[str]) -> Findings:
    """Each index on its own, since each may have a schema of its own. Of very many, those with the latest names."""
    samples, body = {}, {"size": SAMPLED_FROM_EACH, "_source": Fields(settings, engine.catalogue.naming).used}
    for index in sorted(indices)[-MOST_SAMPLED:]:
        if hits := engine.connection.call("POST", f"/{segment(index)}/_search", body)["hits"]["hits"]:
            kinds = _capabilities(engine.connection, index)["fields"]
            leaves = {name for name in kinds if not (name.startswith("_") or {"object", "nested"} & {*kinds[name]})}
            stored = {name for name in leaves if name.rpartition(".")[0] not in leaves}
            samples[index] = documents.Sample([hit.get("_source", {}) for hit in hits], stored)
    yield from documents.examine(engine, settings, samples)


def _widening(connection: Connection, settings: Settings) -> Findings:
    try:
        for part in "_mapping", "_settings":
            connection.call("GET", f"/{segment(settings.index)}/{part}")
    except ClusterError as error:
        if error.status != 403:
            raise
        detail = "The service may not read mappings and settings, so the proxy reorders only within each page."
        yield Finding("permissions", "warning", detail, ROLE_FIX)


def _capabilities(connection: Connection, indices: str) -> dict[str, Any]:
    params = {"fields": "*", "ignore_unavailable": True}
    found: dict[str, Any] = connection.call("GET", f"/{segment(indices)}/_field_caps", params=params)
    return found


def _search(connection: Connection, settings: Settings) -> Findings:
    """In two steps, as the engine does it, since rendering takes a permission of its own."""
    credentials = authorization(settings.search_auth) or None
    params = {"query": "doctor", "from": 0, "size": 1} | field_params(settings)
    template = {"id": settings.template, "params": params}
    body = connection.call("POST", "/_render/template", template, credentials=credentials)["template_output"]
    shards = connection.call("POST", f"/{segment(settings.index)}/_search", body, credentials=credentials)["_shards"]
    if shards["failed"]:
        yield Finding("search", "fault", f"{shards['failed']} of {shards['total']} shards failed.", HEALTH_FIX)
    else:
        yield Finding("search", "ok", f"The template {settings.template} runs on {settings.index}.")
