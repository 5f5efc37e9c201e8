"""The least that the service's own credentials must be allowed."""

from typing import Any

from reranker.settings import Settings


def role(settings: Settings, *, setup: bool = False) -> dict[str, dict[str, Any]]:
    """A role for each product's security API, by product: "elasticsearch" and "opensearch".

    It covers serving, training and the cluster journal. With `setup` it also covers `setup` and `index`, which
    are better run once by an administrator: in Elasticsearch, storing a search template takes `manage`.
    """
    own = settings.index.split(",")
    documents = [*own, *settings.collections]
    journal = [settings.journal_index, f"{settings.journal_index}-*"] if settings.journal == "cluster" else []
    return {
        "elasticsearch": _elasticsearch(documents, journal, own if setup else []),
        "opensearch": _opensearch(documents, journal, own if setup else []),
    }


def _elasticsearch(documents: list[str], journal: list[str], written: list[str]) -> dict[str, Any]:
    writing = ["create_index", "index", "maintenance"]
    grants = [
        (documents, ["read"]),
        # An alias is only listed to those who may see the index behind it, whose name changes with each reindex.
        (["*"], ["view_index_metadata"]),
        (journal, ["read", "write", "manage"]),  # Creating an index with an alias takes `manage`.
        (written, writing),
    ]
    return {
        "cluster": ["manage"] if written else [],
        "indices": [{"names": names, "privileges": privileges} for names, privileges in grants if names],
    }


def _opensearch(documents: list[str], journal: list[str], written: list[str]) -> dict[str, Any]:
    writing = ["write", "create_index", "indices:admin/refresh*", "indices:admin/get", "indices:admin/exists"]
    grants = [
        (documents, ["read"]),
        (["*"], ["indices:admin/aliases/get"]),
        (journal, ["read", *writing, "indices:admin/aliases", "indices:admin/mappings/get"]),
        (written, writing),
    ]
    cluster = ["indices:data/read/scroll", "indices:data/read/scroll/clear"]
    if journal or written:
        cluster += ["indices:data/write/bulk", "indices:data/read/mget"]
    if written:
        cluster += ["cluster:admin/script/*", "indices:admin/index_template/*"]
    return {
        "cluster_permissions": cluster,
        "index_permissions": [
            {"index_patterns": names, "allowed_actions": allowed} for names, allowed in grants if names
        ],
    }
