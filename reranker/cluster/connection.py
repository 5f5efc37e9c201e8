"""The one way to the cluster: Elasticsearch 7.17 to 9, or OpenSearch."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from elastic_transport import ApiResponseMeta, BaseNode, HttpHeaders, NodeConfig, TransportError
from elastic_transport._node import NodeApiResponse
from elasticsearch import ApiError, Elasticsearch
from urllib3 import BaseHTTPResponse, HTTPHeaderDict
from urllib3.exceptions import HTTPError

from reranker.cluster.credentials import authorization as authorization
from reranker.cluster.failover import Failover
from reranker.cluster.node import Content
from reranker.core.errors import RerankerError, Unavailable
from reranker.core.settings import Settings
from reranker.core.waiting import about_to_wait

CHUNK_BYTES = 1 << 16
JSON = {"accept": "application/json", "content-type": "application/json"}
_VERSIONED_MEDIA_TYPE = re.compile(r"vnd\.elasticsearch\+|;\s*compatible-with=\d+")


class ClusterError(RerankerError):
    """The cluster's refusal, with its own status and body, so that it can be passed on as it came."""

    def __init__(self, status: int, body: bytes) -> None:
        self.status, self.body = status, body
        self.type, reason = _explanation(body)
        super().__init__(f"The cluster answered {status}: {reason}")


class Reply(NamedTuple):
    status: int
    headers: HTTPHeaderDict  # Looked up in any case. Length and encoding are as sent, not as `body` now is.
    body: bytes

    def json(self) -> Any:
        """The decoded body of a success. Anything else raises."""
        if self.status >= 300:
            raise ClusterError(self.status, self.body)
        try:
            return msgspec.json.decode(self.body) if self.body else None
        except msgspec.DecodeError as error:
            raise Unavailable("The cluster's reply is not JSON. Check `cluster_url`.") from error


class Stream:
    """A reply whose body is yet to come. Iterate over it as it was sent, and then `close` it."""

    def __init__(self, response: BaseHTTPResponse) -> None:
        self._response, self.status, self.headers = response, response.status, response.headers

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._response.stream(CHUNK_BYTES, decode_content=False)
        except HTTPError as error:
            raise EOFError("The cluster broke off its reply.") from error

    def close(self) -> None:
        self._response.close()
        self._response.release_conn()


class Connection:
    """Safe to share between threads. Only `client`, and `call` without `credentials`, use the service's own."""

    def __init__(self, settings: Settings) -> None:
        self._failover = Failover(settings)
        self.own_credentials = authorization(settings.cluster_auth) or self._failover.url_credentials
        self.client = _client(self, self.own_credentials)

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        credentials: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """JSON in and out. `credentials` are headers to send in place of the service's own: {} is anonymous."""
        if params:
            spelled = {name: str(value).lower() if isinstance(value, bool) else value for name, value in params.items()}
            path = f"{path}?{urlencode(spelled)}"
        headers = {**JSON, **(self.own_credentials if credentials is None else credentials)}
        return self.send(method, path, None if body is None else msgspec.json.encode(body), headers, timeout).json()

    def find(self, path: str) -> Any:
        """GET something that may not exist. Returns None if it does not."""
        reply = self.send("GET", path, None, {**JSON, **self.own_credentials})
        return None if reply.status == 404 else reply.json()

    def send(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] = JSON,
        timeout: float | None = None,
    ) -> Reply:
        """Bytes in and out, whatever the status. `target` is a quoted path and query. A gzip reply is inflated."""
        about_to_wait()
        return self._failover.request(method, target, body, headers, timeout, _read)

    def stream(
        self,
        method: str,
        target: str,
        body: Content,
        headers: Mapping[str, str],
        timeout: float | None = None,
    ) -> Stream:
        """As `send`, with neither body held or inflated."""
        return self._failover.request(method, target, body, headers, timeout, Stream)

    def close(self) -> None:
        self._failover.close()


def plain_media_type(header: str) -> str:
    """The official clients' versioned media type as the plain one, which every server takes."""
    return _VERSIONED_MEDIA_TYPE.sub("", header)


def segment(name: str) -> str:
    """An index expression or an id as one segment of a path."""
    return quote(name, safe="*,") if name.strip(".") else name.replace(".", "%2E")


@contextmanager
def cluster_errors() -> Iterator[None]:
    """Raises the refusals that `Connection.client` meets as `ClusterError`."""
    try:
        yield
    except ApiError as error:
        raise ClusterError(error.status_code, msgspec.json.encode(error.body)) from error
    except TransportError as error:
        raise Unavailable(f"The cluster's reply could not be read: {type(error).__name__}") from error


def _read(response: BaseHTTPResponse) -> Reply:
    return Reply(response.status, response.headers, response.read())


def _explanation(body: bytes) -> tuple[str, str]:
    """An error's type, and its deepest reason: the outer one is often just "all shards failed"."""
    try:
        error = msgspec.json.decode(body)["error"]
        return error["type"], (error.get("root_cause") or [error])[0]["reason"]
    except (msgspec.DecodeError, LookupError, TypeError):
        return "cluster_exception", body[:300].decode(errors="replace")


def _client(connection: Connection, credentials: Mapping[str, str]) -> Elasticsearch:
    """The official client, sending through `connection`, which picks the node and decides what to retry."""

    class Bridge(BaseNode):
        def perform_request(
            self, method: str, target: str, body: bytes | None = None, headers: Any = None, request_timeout: Any = None
        ) -> NodeApiResponse:
            plain = {name: plain_media_type(headers[name]) for name in JSON if name in headers}
            timeout = request_timeout if isinstance(request_timeout, int | float) else None
            reply = connection.send(method, target, body, HttpHeaders({**headers, **plain}), timeout)
            # The client refuses a server that lacks this header, as OpenSearch does.
            vouched = HttpHeaders(dict(reply.headers) | {"x-elastic-product": "Elasticsearch"})
            return NodeApiResponse(ApiResponseMeta(reply.status, "1.1", vouched, 0.0, self.config), reply.body)

    unused = NodeConfig("http", "localhost", 9200)
    return Elasticsearch([unused], node_class=Bridge, headers=credentials, max_retries=0, meta_header=False)
