"""A request to a search endpoint: planning its searches, sending them, and putting the reply together."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlencode

import msgspec
from msgspec import Raw

from reranker.cluster.connection import JSON, Reply
from reranker.core.errors import Unavailable
from reranker.engines.query_dsl import as_list
from reranker.engines.templates import Body
from reranker.proxy.concurrency_limit import concurrency_limit
from reranker.proxy.context import Context
from reranker.proxy.fetching import FINAL, Fetch, Fetching, Forward, Served
from reranker.proxy.filter_path import FilterPath
from reranker.proxy.forwarding import Forwarding
from reranker.proxy.parsing import Params, PassThrough, multi_search, parsed, single_search, url_params
from reranker.proxy.paths import Endpoint
from reranker.proxy.plan import Site, check_params, plan
from reranker.proxy.replies import Answer, encode
from reranker.service.service import Service

# A template cannot be widened from outside, so it is rendered, and the result is run through this one. The
# endpoint, its permissions and its reply stay the same, and the cluster has just one more source to compile.
VERBATIM = "{{{body}}}"

# Sends the bodies of the searches at these places in one round trip. It gives no answers if all were refused.
Send = Callable[[Mapping[int, Body | None]], tuple[Reply, Sequence[Answer]]]


class _Responses(msgspec.Struct, omit_defaults=True, kw_only=True):
    took: int | None = None
    responses: list[Raw]


class _Status(msgspec.Struct):
    status: int = 200


class Searches:
    """Raises `PassThrough` where the whole request is better sent as it came."""

    def __init__(
        self,
        service: Service,
        site: Site,
        fetching: Fetching,
        forwarding: Forwarding,
        endpoint: Endpoint,
        context: Context,
    ) -> None:
        self._service, self._site, self._fetching = service, site, fetching
        self._forwarding, self._endpoint, self._context = forwarding, endpoint, context
        self._params = url_params(forwarding.request.query)
        check_params(self._params)
        self._filter = None
        if patterns := self._params.get("filter_path"):
            if site.id_fields:
                raise PassThrough("unsupported")
            self._filter = FilterPath(patterns, endpoint.multi)
            self._params["filter_path"] = self._filter.widened

    def answer(self, body: bytes) -> tuple[Reply, list[str | None]]:
        """The reply, and for each search why it kept the engine's order, or None if it did not."""
        send: Send
        if self._endpoint.multi:
            lines = multi_search(body)
            fetches, send = [self._plan_line(*each) for each in lines], partial(self._send_many, lines)
            if len(reasons := [each.outcome for each in fetches if isinstance(each, Forward)]) == len(fetches):
                raise PassThrough(*reasons)
        else:
            in_query = self._params.get("index") if self._endpoint.target == "_all" else None
            fetches = [self._plan(parsed(single_search(body, self._params)), self._params, in_query)]
            send = partial(self._send_one, body)
        try:
            reply, outcomes = self._exchange(fetches, send)
        except Unavailable:
            raise
        except Exception as error:
            reason = error.reason if isinstance(error, PassThrough) else "ranking_fault"
            for fetch in fetches:
                if isinstance(fetch, Fetch):
                    self._service.searching.paging.abandon(fetch.plan, reason)
            raise
        return self._formatted(reply) if reply.status == 200 else reply, outcomes

    def _exchange(self, fetches: Sequence[Fetch | Forward], send: Send) -> tuple[Reply, list[str | None]]:
        """Make round trips until every search is served. Most take one."""
        waiting, replies = dict(enumerate(fetches)), []
        served: dict[int, Served] = {}
        while waiting:
            reply, answers = send({place: fetch.body for place, fetch in waiting.items()})
            if not answers:
                return reply, ["cluster_error"] * len(fetches)
            replies.append(reply)
            with concurrency_limit():
                steps = {place: self._fetching.next(waiting[place], answers[n]) for n, place in enumerate(waiting)}
            served |= {place: step for place, step in steps.items() if isinstance(step, Served)}
            waiting = {place: step for place, step in steps.items() if not isinstance(step, Served)}
        results = [served[place] for place in sorted(served)]
        outcomes = [result.outcome for result in results]
        if not self._endpoint.multi:
            return reply._replace(status=results[0].answer.status, body=bytes(results[0].answer.body)), outcomes
        times = [took for each in replies if (took := _responses(each).took) is not None]
        responses = [Raw(result.answer.body) for result in results]
        return reply._replace(
            body=encode(_Responses(took=sum(times) if times else None, responses=responses))
        ), outcomes

    def _plan_line(self, header: bytes, line: bytes) -> Fetch | Forward:
        try:
            params = parsed(header)
            return self._plan(parsed(line), params, params.get("index") or params.get("indices"))
        except PassThrough as passed:
            return Forward(passed.reason)

    def _plan(self, body: Body, params: Params, indices: Any) -> Fetch:
        context, target = self._context, ",".join(map(str, as_list(indices))) or unquote(self._endpoint.target)
        if self._endpoint.template:
            context, body = context.with_params(body.get("params")), self._rendered(body)
            # The cluster ignores a template's paging, sort, `q` and choice of fields in the URL.
            params = {name: params[name] for name in params.keys() & {"routing", "explain", "search_pipeline"}}
        if "search_pipeline" in self._params:  # That of a multi-search holds for each of its searches.
            params = {"search_pipeline": self._params["search_pipeline"], **params}
        search = plan(body, params, self._site, context.query)
        request = context.page_request(search, target, self._service.stores.engine.collections(target))
        return self._fetching.first(target, search, self._service.searching.paging.plan(request))

    def _rendered(self, template: Body) -> Body:
        asked = {name: value for name, value in template.items() if name not in ("explain", "profile") or value}
        if not asked.keys() <= {"id", "source", "params"}:
            raise PassThrough("unsupported")
        reply = self._forwarding.send("POST", "/_render/template", "", encode(asked), JSON)
        output = parsed(reply.body).get("template_output") if reply.status == 200 else None
        if not isinstance(output, dict):
            raise PassThrough("unreadable")
        return output

    def _send_one(self, as_it_came: bytes, bodies: Mapping[int, Body | None]) -> tuple[Reply, Sequence[Answer]]:
        request, params = self._forwarding.request, self._params
        if (body := bodies[0]) is None:
            query = urlencode(params, quote_via=quote) if self._filter else request.query
            reply = self._forwarding.send(request.method, request.path, query, as_it_came)
        else:
            moved = {"source", "source_content_type", *(() if self._endpoint.template else ("from", "size"))}
            query = urlencode({name: params[name] for name in params if name not in moved}, quote_via=quote)
            reply = self._forwarding.send("POST", request.path, query, self._encoded(body))
        return reply, [Answer(reply.status, reply.body)]

    def _send_many(
        self, lines: Sequence[tuple[bytes, bytes]], bodies: Mapping[int, Body | None]
    ) -> tuple[Reply, Sequence[Answer]]:
        batch = b"".join(
            b"%b\n%b\n" % (lines[place][0], lines[place][1] if body is None else self._encoded(body))
            for place, body in bodies.items()
        )
        query = urlencode(self._params, quote_via=quote)
        reply = self._forwarding.send("POST", self._forwarding.request.path, query, batch)
        if reply.status in FINAL:
            return reply, []
        if reply.status != 200:  # One search that cannot be parsed fails them all.
            raise PassThrough("unreadable")
        responses = _responses(reply).responses
        return reply, [Answer(msgspec.json.decode(each, type=_Status).status, each) for each in responses]

    def _encoded(self, body: Body) -> bytes:
        text = encode(body)
        return encode({"source": VERBATIM, "params": {"body": text.decode()}}) if self._endpoint.template else text

    def _formatted(self, reply: Reply) -> Reply:
        content = reply.body
        if self._filter:
            self._filter.narrow(members := parsed(content))
            content = encode(members)
        if self._params.get("pretty", "false") != "false":
            content = msgspec.json.format(content) + b"\n"
        return reply._replace(body=content)


def _responses(reply: Reply) -> _Responses:
    return msgspec.json.decode(reply.body, type=_Responses)
