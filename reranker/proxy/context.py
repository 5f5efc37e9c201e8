"""Who is searching, and for what, as a request's headers or a template's params say."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from reranker.core.events import MAX_GROUPS, Groups, Name
from reranker.engines.query_dsl import as_list
from reranker.proxy.parsing import PassThrough
from reranker.proxy.plan import SearchPlan
from reranker.service.search.page_plan import PageRequest
from reranker.service.search.reranking import Options


class Context(msgspec.Struct, frozen=True, kw_only=True):
    credentials: Mapping[str, str]
    options: Options
    user: str | None = None
    task: str | None = None
    groups: list[str] = []
    query: str | None = None
    search_id: str | None = None

    def with_params(self, params: Any) -> "Context":
        """A template's params fill in what the headers left out."""
        if not isinstance(params, dict):
            return self
        return replace(
            self,
            user=self.user or _text(params.get("user_id")),
            task=self.task or _text(params.get("task_id")),
            groups=self.groups or _groups(params.get("groups")),
        )

    def page_request(self, search: SearchPlan, target: str, collections: Collection[str] | None) -> PageRequest:
        return PageRequest(
            query=search.text,
            user=_valid(self.user or None, Name | None),
            task=_valid(self.task or None, Name | None),
            groups=_valid(self.groups, Groups),
            options=self.options,
            start=search.start,
            size=search.size,
            cursor=search.cursor,
            search_id=self.search_id,
            identity=(self.credentials, target, search.identity),
            collections=collections,
            can_widen=search.can_widen,
        )


def _groups(value: Any) -> list[str]:
    """Lenient, since a template may have a `groups` of its own, such as the long list of a permission filter."""
    listed = value.split(",") if isinstance(value, str) else as_list(value)
    names = (str(name).strip() for name in listed if type(name) in (str, int))
    return list(dict.fromkeys(filter(None, names)))[:MAX_GROUPS]


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _valid(value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise PassThrough("unreadable") from error
