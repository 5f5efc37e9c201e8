"""Checks of the cluster: that it answers, and has the indices, aliases and templates that the settings name."""

from collections import defaultdict
from typing import Any

import es_setup
from reranker.cluster.connection import ClusterError, Connection, authorization, segment
from reranker.core.errors import RerankerError
from reranker.core.settings import Settings
from reranker.doctor import documents
from reranker.doctor.findings import ROLE_FIX, Finding, Findings, attempt, listed, status_of
from reranker.engines.cluster import ClusterEngine
from reranker.engines.engine import Access, TextSearch
from reranker.engines.fields import used_fields

OLDEST = {"Elasticsearch": (7, 17), "OpenSearch": (2, 0)}
RENDER_PERMISSION = (2, 12)  # Before it, secured OpenSearch had no permission that lets a caller render a template.
MOST_SAMPLED, SAMPLED_FROM_EACH = 20, 200  # Indices, of which the latest names are taken, and documents.
HEALTH_FIX = "See the cluster's own log, and its _cluster/health."
SEARCH_ROLE_FIX = (
    "Give RERANKER_SEARCH_AUTH the role that `reranker setup --role elasticsearch --for search` (or opensearch) prints."
)
TEMPLATE_STATES = {
    "create": "not installed",
    "update": "out of date",
    "unchanged": "up to date",
    "foreign": "the site's own",
}


def reach(connection: Connection) -> Finding:
    """Check that the cluster answers, accepts the credentials, and is recent enough."""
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
        detail = f"The {change.kind} {change.name} is {TEMPLATE_STATES[change.action]}."
        if change.action in ("create", "update"):  # Only a warning. If searches need it, the check of one will fail.
            yield Finding("templates", "warning", detail, "Run `reranker setup`.")
        else:
            yield Finding("templates", "ok", detail)


def _collections(engine: ClusterEngine, settings: Settings) -> Findings:
    connection = engine.connection
    connection.call("GET", "/_alias/*")  # The engine would carry on without them, and lose evidence at a reindex.
    reached = {name: _field_caps(connection, name)["indices"] for name in (settings.index, *settings.collections)}
    for pattern in settings.collections:
        if not reached[pattern] and pattern != settings.index:
            fix = f"Correct it. If it is right, the service may not read those indices. {ROLE_FIX}"
            yield Finding("collections", "warning", f"The pattern {pattern} in `collections` fits no index.", fix)
    indices, members = sorted(set().union(*reached.values())), defaultdict(list)
    for index, collection in engine.catalogue.of_indices(indices).items():
        members[collection].append(index)
    yield from (Finding("collections", "ok", f"{name} is made of {listed(its)}.") for name, its in members.items())

    if not reached[settings.index]:
        fix = "Set RERANKER_INDEX to the index or alias that people search, or add documents with `reranker index`."
        yield Finding("collections", "fault", f"The service can see no index or alias {settings.index}.", fix)
        return
    yield from attempt("documents", HEALTH_FIX, _documents(engine, settings, indices[-MOST_SAMPLED:]))
    yield from _widening(connection, settings)
    fix = "Run `reranker setup`. If the template is the site's own, correct it, or RERANKER_TEMPLATE."
    yield from attempt("search", fix, _search(engine, settings), SEARCH_ROLE_FIX if settings.search_auth else ROLE_FIX)


def _documents(engine: ClusterEngine, settings: Settings, indices: list[str]) -> Findings:
    """Sample each index on its own, since each may have its own schema."""
    samples, body = {}, {"size": SAMPLED_FROM_EACH, "_source": used_fields(settings)}
    for index in indices:
        if hits := engine.connection.call("POST", f"/{segment(index)}/_search", body)["hits"]["hits"]:
            kinds = _field_caps(engine.connection, index)["fields"]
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


def _field_caps(connection: Connection, indices: str) -> Any:
    return connection.call("GET", f"/{segment(indices)}/_field_caps?fields=*&ignore_unavailable=true")


def _search(engine: ClusterEngine, settings: Settings) -> Findings:
    access = Access(authorization(settings.search_auth) or engine.connection.own_credentials)
    if engine.search(TextSearch(query="doctor", size=1), access).partial:
        yield Finding("search", "fault", "Some shards failed, or ran out of time.", HEALTH_FIX)
    else:
        yield Finding("search", "ok", f"The template {settings.template} runs on {settings.index}.")
