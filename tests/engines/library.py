"""A few documents for the engines' tests."""

from reranker.engines.engine import Access, TextSearch

AWKWARD = 'C++ "I/O" <b>limits</b> {{x}} OR'
STAFF = Access(filter={"term": {"readers": "staff"}})

DOCUMENTS = [
    {"id": id, "title": title, "body": body, "type": kind, "date": date, "readers": readers, "pages": pages}
    for id, title, body, kind, date, readers, pages in [
        ("leave", "Parental leave", "How to apply for time off with a child.", "policy", "2026-01-10", ["staff"], 3),
        ("pay", "Salary bands", "Pay during parental leave, by band.", "policy", "2026-03-01", ["board"], 12),
        (
            "form",
            "absence form",
            "Apply for leave of any kind.",
            "form",
            "2026-02-01T15:00:00Z",
            ["staff", "x"],
            1,
        ),
        ("io", "C++ <script>limits</script>", "I/O limits & <b>quotas</b>", "guide", "2025-05-05", ["staff"], 40),
        ("cafe", "Café menus", "Crème brûlée on Fridays.", "news", "2024-01-01", ["staff"], 2),
        ("zh", "员工手册", "关于育儿假期的规定", "guide", "2023-01-01", [], 7),
    ]
]


def ids(hits):
    return [hit["_id"] for hit in hits]


def search(engine, query, access=None, **options):
    return engine.search(TextSearch(query=query, **options), access or Access())


def keys(engine, *ids):
    return engine.keys([{"_id": id} for id in ids])
