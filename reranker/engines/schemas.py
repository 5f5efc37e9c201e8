"""The parts of a search that name fields, for indices that may each call them something else."""

from typing import Any

from reranker.core.settings import Settings

# A list of sort fields would put all the documents of one schema before those of the next.
FIRST_VALUE = "for (name in params.names) if (doc.containsKey(name) && !doc[name].empty) return doc[name].value{}; "


def field_params(settings: Settings) -> dict[str, Any]:
    """What a search template is told of the fields. `more_fields` are those after the first title and body."""
    (title, *titles), (body, *bodies) = settings.fields("title"), settings.fields("body")
    more = {name: {"name": name, "boost": 1, "fragments": 1} for name in bodies}
    more |= {name: {"name": name, "boost": 2, "fragments": 0} for name in titles}
    others = [field for name, field in more.items() if name not in (title, body)]
    return {"title_field": title, "body_field": body, "more_fields": others}


def sort_clause(settings: Settings, sort: str) -> dict[str, Any]:
    """Newest first, or by title. Documents without a value come last."""
    if sort == "date":
        names, order, mapped, kind = list(settings.fields("date")), "desc", "date", "number"
        source = FIRST_VALUE.format(".toInstant().toEpochMilli()") + "return Long.MIN_VALUE;"
    else:
        names, order, mapped, kind = (
            [f"{name}.keyword" for name in settings.fields("title")],
            "asc",
            "keyword",
            "string",
        )
        source = FIRST_VALUE.format(".toLowerCase()") + "return '\uffff';"
    if len(names) == 1:
        return {names[0]: {"order": order, "unmapped_type": mapped}}
    return {"_script": {"type": kind, "order": order, "script": {"source": source, "params": {"names": names}}}}
