"""A request to one of the four search endpoints: reading it, running its exchanges, and putting the reply together."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import msgspec
from msgspec import Raw

from reranker.cluster.connection import JSON, Reply
from reranker.core.errors import Unavailable
from reranker.core.events import MAX_QUERY_LENGTH, Name
from reranker.engines import two_phase_fetch
from reranker.engines.fields import source_id_field
from reranker.engines.templates import Body
from reranker.service.search.paging import PageRequest, Turn
from reranker.service.search.reranking import Options
from reranker.service.service import Service
from reranker.web.metrics import RERANKED
from reranker.web.proxy.analysis import Params, PassThrough, check_params, page_of, parsed
from reranker.web.proxy.exchange import FINAL, Exchange, Steps
from reranker.web.proxy.filter_path import FilterPath
from reranker.web.proxy.forwarding import Forwarding
from reranker.web.proxy.habits import Memory
from reranker.web.proxy.paths import Endpoint
from reranker.web.proxy.query_text import query_text
from reranker.web.proxy.replies import Answer, encode
from reranker.web.proxy.turnstile import in_turn

MOST_SEARCHES = 50  # In a multi-search. More is a batch job, not a page.
# A template cannot be widened from outside, so it is rendered, and the result is run through this one. The
# endpoint, its permissions and its reply stay the same, and the cluster has just one more source to compile.
VERBATIM = "{{{body}}}"

_BODY_PARAMS = {"source", "source_content_type"}
_DECIDING_PARAMS = ("q", "df", "default_operator", "analyzer", "routing")


class Context(msgspec.Struct, frozen=True):
    """What a request's headers say of its searches."""

    credentials: Mapping[str, str]
    user: str | None
    task: str | None
    query: str | None
    synthetic: bool


class _Responses(msgspec.Struct, omit_defaults=True, kw_only=True):
    took: int | None = None
    responses: list[Raw]


class _Status(msgspec.Struct):
    status: int = 200


class Searches:
    """Raises `PassThrough` where the request is better sent as it came."""

    def __init__(
        self,
        service: Service,
        memory: Memory,
        forwarding: Forwarding,
        endpoint: Endpoint,
        context: Context,
    ) -> None:
        self._service, self._memory, self._forwarding = service, memory, forwarding
        self._endpoint, self._context = endpoint, context
        self._turns: list[Turn] = []
        self._params = _parameters(forwarding.query)
        check_params(self._params)
        self._filter = None
        if patterns := self._params.get("filter_path"):
            if source_id_field(service.settings):
                raise PassThrough("unsupported")
            self._filter = FilterPath(patterns, endpoint.multi)
            self._params["filter_path"] = self._filter.widened

    def answer(self, method: str, body: bytes) -> tuple[Reply, str]:
        """The reply, and its outcome. A multi-search counts as reranked if any of its searches was."""
        try:
            return self._answer(method, body)
        except Exception as error:
            for turn in () if isinstance(error, Unavailable) else self._turns:
                turn.abandon("window_refused" if isinstance(error, PassThrough) else "ranking_fault")
            raise

    def _answer(self, method: str, body: bytes) -> tuple[Reply, str]:
        reply = self._many(body) if self._endpoint.multi else self._one(method, body)
        if reply.status != 200:
            return reply, "cluster_error"
        content = reply.body
        if self._filter:
            self._filter.narrow(members := parsed(content))
            content = encode(members)
        if self._params.get("pretty", "false") != "false":
            content = msgspec.json.format(content) + b"\n"
        outcomes = [turn.reason or RERANKED for turn in self._turns if turn.finished] or ["cluster_error"]
        return reply._replace(body=content), RERANKED if RERANKED in outcomes else outcomes[0]

    def _one(self, method: str, body: bytes) -> Reply:
        params, forwarding = self._params, self._forwarding
        in_url = not body and params.get("source_content_type") == "application/json"
        if not in_url and "source" in params:
            raise PassThrough("unsupported")
        text = params.get("source", "").encode() if in_url else body
        steps = self._steps(parsed(text) if text else {}, params, unquote(self._endpoint.target))
        as_it_came = urlencode(params, quote_via=quote) if self._filter else forwarding.query
        moved = _BODY_PARAMS if self._endpoint.template else {*_BODY_PARAMS, "from", "size"}
        rewritten = urlencode({name: params[name] for name in params if name not in moved}, quote_via=quote)
        wanted = next(steps)
        while True:
            if wanted is None:
                reply = forwarding.send(method, forwarding.path, as_it_came, body)
            else:
                reply = forwarding.send("POST", forwarding.path, rewritten, self._encoded(wanted))
            try:
                wanted = in_turn(steps.send, Answer(reply.status, reply.body))
            except StopIteration as done:
                return reply._replace(status=done.value.status, body=bytes(done.value.body))

    def _many(self, body: bytes) -> Reply:
        *lines, last = body.split(b"\n")
        if last or len(lines) % 2 or not 0 < len(lines) <= 2 * MOST_SEARCHES or not lines[0]:
            raise PassThrough("unreadable")
        headers, bodies = lines[::2], lines[1::2]
        exchanges, refusal = [], None
        for header, line in zip(headers, bodies, strict=True):
            try:
                params = parsed(header) if header.strip() else {}
                target = params.get("index") or params.get("indices") or unquote(self._endpoint.target)
                target = ",".join(map(str, target)) if isinstance(target, list) else str(target)
                exchanges.append(self._steps(parsed(line), params, target))
            except PassThrough as reason:
                exchanges.append(_untouched())
                refusal = refusal or reason
        if refusal and not self._turns:
            raise refusal

        wanted = {place: next(steps) for place, steps in enumerate(exchanges)}
        answers, times, query = {}, [], urlencode(self._params, quote_via=quote)
        while wanted:
            batch = b"".join(
                b"%b\n%b\n" % (headers[place] or b"{}", bodies[place] if each is None else self._encoded(each))
                for place, each in wanted.items()
            )
            reply = self._forwarding.send("POST", self._forwarding.path, query, batch)
            if reply.status in FINAL:
                return reply
            if reply.status != 200:  # One search that cannot be parsed fails them all.
                raise PassThrough("unreadable")
            found = msgspec.json.decode(reply.body, type=_Responses)
            times += [] if found.took is None else [found.took]
            for place, response in zip(list(wanted), found.responses, strict=True):
                answer = Answer(msgspec.json.decode(response, type=_Status).status, response)
                try:
                    wanted[place] = in_turn(exchanges[place].send, answer)
                except StopIteration as done:
                    answers[place] = Raw(done.value.body)
                    del wanted[place]
        responses = [answers[place] for place in sorted(answers)]
        return reply._replace(body=encode(_Responses(took=sum(times) if times else None, responses=responses)))

    def _steps(self, body: Body, params: Params, target: str) -> Steps:
        service, settings, context = self._service, self._service.settings, self._context
        user, task = context.user, context.task
        if self._endpoint.template:
            given = body["params"] if isinstance(body.get("params"), dict) else {}
            user, task = user or given.get("user_id"), task or given.get("task_id")
            # The cluster ignores a template's paging, sort, `q` and choice of fields in the URL.
            body, params = self._rendered(body), {name: params[name] for name in params.keys() & {"routing", "explain"}}
        start, size = page_of(body, params)
        query = {"query_string": {"query": params["q"]}} if "q" in params else body.get("query")
        text = context.query or query_text(query, (settings.title_field, settings.body_field))
        if not text or len(text) > MAX_QUERY_LENGTH:
            raise PassThrough("no_query_text")
        request = PageRequest(
            query=text,
            user=_name(user),
            task=_name(task),
            options=Options(synthetic=context.synthetic),
            start=start,
            size=size,
            identity=(
                context.credentials,
                target,
                two_phase_fetch.deciding(body),
                [*map(params.get, _DECIDING_PARAMS)],
            ),
            collections=service.stores.engine.collections(target),
        )
        self._turns.append(turn := service.searching.paging.turn(request))
        habits = self._memory.habits(target)
        filtered = {"filter_path": True} if self._filter else {}
        return Exchange(turn, body, {**params, **filtered}, size, source_id_field(settings), habits).steps()

    def _rendered(self, template: Body) -> Body:
        asked = {name: value for name, value in template.items() if name not in ("explain", "profile") or value}
        if not asked.keys() <= {"id", "source", "params"}:
            raise PassThrough("unsupported")
        reply = self._forwarding.send("POST", "/_render/template", "", encode(asked), JSON)
        output = parsed(reply.body).get("template_output") if reply.status == 200 else None
        if not isinstance(output, dict):
            raise PassThrough("unreadable")
        return output

    def _encoded(self, body: Body) -> bytes:
        text = encode(body)
        return encode({"source": VERBATIM, "params": {"body": text.decode()}}) if self._endpoint.template else text


def _untouched() -> Steps:
    return (yield None)


def _parameters(query: str) -> dict[str, str]:
    pairs = parse_qsl(query, keep_blank_values=True)
    if ";" in query or len(dict(pairs)) < len(pairs):  # Servers differ on what these mean.
        raise PassThrough("unreadable")
    return dict(pairs)


def _name(value: Any) -> str | None:
    try:
        name: str | None = msgspec.convert(str(value) if type(value) is int else value or None, Name | None)
    except msgspec.ValidationError as error:
        raise PassThrough("unreadable") from error
    return name
