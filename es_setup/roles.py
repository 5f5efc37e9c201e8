"""The least that each kind of credentials must be allowed, as a role for each product's security API."""

from typing import Any, Literal, NamedTuple

from reranker.core.settings import Settings

Product = Literal["elasticsearch", "opensearch"]
Purpose = Literal["service", "search", "setup"]

UBI_INDICES = ["ubi_queries", "ubi_events"]
# Aliases tell an index's collection. Mappings and settings tell the proxy whether a search can be widened.
METADATA = [
    "indices:admin/aliases/get",
    "indices:admin/resolve/index",
    "indices:admin/mappings/get",
    "indices:monitor/settings/get",
]


class Need(NamedTuple):
    """The permissions for one job. OpenSearch checks some requests twice: for the cluster, and for each index."""

    indices: list[str]
    on_cluster: dict[Product, list[str]]
    on_indices: dict[Product, list[str]]


def role(settings: Settings, product: Product, purpose: Purpose = "service") -> dict[str, Any]:
    """Return the body of a role. `service` serves and trains, and `search` is for whoever searches through it.

    `setup` adds `setup`, `index` and `import --ubi-indices` to `service`. It is kept apart because, in
    Elasticsearch, storing a search template takes `manage` on the whole cluster.
    """
    needs = _needs(settings, purpose)
    cluster = [name for need in needs for name in need.on_cluster.get(product, [])]
    grants = [(need.indices, need.on_indices[product]) for need in needs if need.indices]
    cluster_key, grants_key, *grant_keys = {
        "elasticsearch": ("cluster", "indices", "names", "privileges"),
        "opensearch": ("cluster_permissions", "index_permissions", "index_patterns", "allowed_actions"),
    }[product]
    return {
        cluster_key: list(dict.fromkeys(cluster)),
        grants_key: [dict(zip(grant_keys, grant, strict=True)) for grant in grants],
    }


def _needs(settings: Settings, purpose: Purpose) -> list[Need]:
    default = settings.index.split(",")
    reading: dict[Product, list[str]] = {"elasticsearch": ["read"], "opensearch": ["read"]}
    writing = ["write", "create_index", "indices:admin/refresh*"]
    search = Need(
        [*default, *settings.collections],
        {"opensearch": ["indices:data/read/msearch*", "indices:data/read/search/template/render"]},
        reading,
    )
    # An alias is only listed to those who may see the index behind it, whose name changes with each reindex.
    train = Need(
        ["*"],
        {"opensearch": ["indices:data/read/scroll", "indices:data/read/scroll/clear"]},
        {"elasticsearch": ["view_index_metadata"], "opensearch": METADATA},
    )
    journal = Need(
        [pattern for name in settings.journal_indices for pattern in (name, f"{name}-*")],
        {"opensearch": ["indices:data/write/bulk", "indices:data/read/mget"]},
        {
            "elasticsearch": ["read", "write", "manage"],  # No lesser privilege creates an index with an alias.
            "opensearch": ["read", *writing, "indices:admin/aliases", "indices:admin/mappings/get"],
        },
    )
    install = Need(
        default,
        {
            "elasticsearch": ["manage"],
            "opensearch": ["cluster:admin/script/*", "indices:admin/index_template/*", "indices:data/write/bulk"],
        },
        {
            "elasticsearch": ["create_index", "index", "auto_configure", "maintenance"],
            "opensearch": [*writing, "indices:admin/get", "indices:admin/mapping/auto_put"],
        },
    )
    service = [search, train, *([journal] if settings.journal == "cluster" else [])]
    setup = [*service, install, Need(UBI_INDICES, {}, reading)]
    return {"search": [search], "service": service, "setup": setup}[purpose]
