"""What the column names and action names of other people's logs mean. JSON's members count as columns."""

import re
from collections.abc import Collection
from typing import Any

from reranker.core.events import VISIT_SIGNALS, Event, Search, Visit
from reranker.formats.fields import FIELDS
from reranker.formats.names import Names, no_column, plain
from reranker.formats.problems import Fatal, quoted

Keys = dict[str, str]  # Our field to their column.

ALIASES: dict[str, tuple[str, ...]] = dict.fromkeys(FIELDS, ()) | {
    "type": ("event_type",),
    "id": ("event_id", "visit_id"),
    "time": ("timestamp", "datetime", "ts", "event_time", "created_at"),
    "user": ("user_id", "username", "uid"),
    "client": ("client_id", "visitor_id", "anonymous_id", "anon_id", "user_pseudo_id"),
    "task": ("task_id",),
    "query": ("q", "user_query", "query_text", "search_query", "search_term", "search_terms"),
    "search": ("search_id", "query_id"),
    "doc": ("doc_id", "document", "document_id"),
    "dwell": ("dwell_time", "dwell_seconds", "dwell_s"),
    # Columns of click logs that are no field of ours.
    "date": (),
    "clicked": ("click", "is_click", "is_clicked", "was_clicked"),
    "action": ("event", "event_name", "action_type"),
    "count": ("click_count", "total_clicks", "url_clicks", "num_clicks", "n_clicks", "event_count"),
    # These can mean other things, so they are used only where `log_columns` finds that they fit.
    "session": ("session_id",),
    "day": ("event_date", "query_time", "month"),
    "keyword": ("keywords",),
    "views": ("page_views", "visits", "sessions"),
    "impressions": ("ctr",),
    "page": ("url", "page_url", "page_path", "page_location", "landing_page", "page_path_and_screen_class"),
    "clicked_doc": ("clicked_docs", "clicked_id", "clicked_ids", "clicked_doc_id", "clicked_url", "click_url"),
    "results": ("result_ids", "shown_ids", "shown_docs", "results_shown"),
}
SIGNALS = ("rating", *VISIT_SIGNALS)

# Parts of a name that suggest the field. Where a log lacks the field, such a column is asked about.
_HINTS = {
    "user": re.compile(
        "user(?!agent|s$)|employee|person|people|staff|member|login|mail|account|customer|visitor|reader|actor"
        "|^who$|^name$|upn|nutzer|mitarbeiter|utilisateur|usu[aá]rio|utente|gebruiker|bruker"
        "|användare|пользователь|用户|ユーザ"
    ),
    "time": re.compile("time$|stamp|date|^when$|edat$|^week|^month|^hour|zeit|datum|fecha|^data$|дата|время|时间|日"),
    "query": re.compile(""),
}
# `group` or `clients` is too common a column to be taken for a slip.
_NOT_MISSPELT = {"groups", "client", "arm", "arm_share", "self_reported"}

# Any word of an action's name counts, as in result_click or addToCart.
_VISIT_WORDS = {"click", "clicked", "clickthrough", "open", "view", "watch", "read", "cart", "purchase", "dwell"}
_FLAG_WORDS = {"bookmark": "bookmarked", "save": "saved", "download": "saved", "print": "printed"}
_NON_VISIT_WORDS = {"hover", "remove", "impression", "impressions", "shown", "skip", "hide", "dislike", "dismiss"}


def log_columns(names: Names, matched: Keys, has_clock: bool) -> Keys:
    """Choose the column for each field of a click log. The result has a `count` only if the log holds totals."""
    keys = {field: key for field, key in matched.items() if field not in ("arm", "arm_share", "count")}

    def adopt(field: str, *others: str) -> None:
        """Let the first of the other columns stand for a field that has none."""
        if names.unsettled([field], keys) and (other := next((name for name in others if name in keys), None)):
            keys[field] = keys.pop(other)

    if "session" in keys and plain(keys.get("client", "")) == "client" and not names.is_given("client"):
        del keys["client"]  # Beside a session, it is likely to say "web" or "ios".
    adopt("client", "session")
    if "time" in keys or names.unsettled(["time"], ()):
        adopt("date", "day")
    adopt("doc", "clicked_doc")
    if "search" not in keys:
        adopt("query", "keyword")
    if keys.keys() & {"shown", "hits", "results"}:
        adopt("doc", "clicked", "clicks")
    if keys.keys() & {"shown", "hits"} and not names.is_given("count"):
        return keys
    if counted := _count_column(names, matched, has_clock):
        keys = {field: key for field, key in keys.items() if key != counted and field != "id"} | {"count": counted}
        adopt("doc", "page")
    return keys


def _count_column(names: Names, keys: Keys, has_clock: bool) -> str | None:
    """Find the column that totals visits, if any. Analytics tools call it `clicks`, which is also a signal of ours."""
    if not names.unsettled(["count"], ()):
        return keys.get("count")
    field = next((field for field in ("count", "clicks", "views") if field in keys and not names.is_given(field)), None)
    if not field or keys.keys() & {"user", "client", "session", "search", *SIGNALS} - {"clicks", "dwell"}:
        return None
    if "impressions" in keys or not (has_clock or "dwell" in keys):
        return keys[field]
    if field == "views" or (has_clock and "dwell" in keys):
        return None
    raise Fatal(
        f"{quoted(keys[field])} could be a total of visits, or describe one visit",
        f"If it is a total, pass --column {quoted(f'count={keys[field]}')}; if not, --column count=",
    )


def check_columns(names: Names, shape: Collection[str], keys: Keys, kind: type[Event], is_foreign: bool) -> None:
    """Refuse columns that would lose data: a misspelt one, or in a foreign log one that hints at a missing field."""
    found = {*keys, "time"} if "date" in keys else {*keys}
    unknown = names.unknown(shape)
    fields = [field for field in ("type", *kind.__struct_fields__) if field not in _NOT_MISSPELT]
    names.check_spelling(unknown, names.unsettled(fields, found))
    if is_foreign and kind is Visit and "doc" not in keys:
        raise no_column("doc", shape, required=True)
    if is_foreign and unknown and kind in (Search, Visit):
        needed = ["time"] if kind is Visit and "search" in keys else ["time", "user", "query"]
        found |= {"time", "user"} if "count" in keys else {"user"} if "client" in keys else set()
        for field in names.unsettled(needed, found):
            if any(_HINTS[field].search(plain(key)) for key in unknown):
                raise no_column(field, shape)


def action_words(action: Any) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(action))}


def is_non_visit(action: Any) -> bool:
    """Whether an action's name says that a result was only listed, or was turned down."""
    return action is not None and not _NON_VISIT_WORDS.isdisjoint(action_words(action))


def is_visit(action: Any) -> bool:
    return not is_non_visit(action) and not action_words(action).isdisjoint({*_VISIT_WORDS, *_FLAG_WORDS})


def action_flags(action: Any) -> dict[str, Any]:
    return {_FLAG_WORDS[word]: True for word in action_words(action) & _FLAG_WORDS.keys()}
