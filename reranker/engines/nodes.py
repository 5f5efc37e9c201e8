"""The cluster's nodes: which to try, and when a request may be sent to another."""

import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from time import monotonic

from elastic_transport import HttpHeaders, NodeConfig, Urllib3HttpNode
from elastic_transport.client_utils import url_to_node_config
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, Retry, Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, ReadTimeoutError, SSLError

from reranker.errors import InvalidInput, Unavailable
from reranker.settings import Settings

Response = BaseHTTPResponse

CONNECTIONS = 128
CONNECT_SECONDS = 2.0
REST_SECONDS = 5.0  # How long a node that kept us waiting is left alone.

_NO_RETRIES = Retry(False)
# POSTs that change nothing. A scroll is not among them: a repeat would skip a batch.
_IS_QUERY = re.compile(r"(/[^/]+)?/_(m?search|count|mget|field_caps|render)(/template)?(\?|$)").match


class Node:
    def __init__(self, config: NodeConfig) -> None:
        # A user and password in the URL become a header of the node, which would go out with every caller's request.
        node = Urllib3HttpNode(replace(config, headers=HttpHeaders()))
        assert node.pool is not None
        self.pool: HTTPConnectionPool = node.pool
        self.prefix = node.path_prefix
        self.url = node.base_url
        self.fault = ""  # Why it is thought to be down, if it is.
        self.rests_until = 0.0


class Nodes:
    """Takes the nodes in turn. No reply is ever retried, whatever its status, nor a write that may have arrived."""

    def __init__(self, settings: Settings) -> None:
        configs = [_node_config(url, settings) for url in settings.cluster_url]
        if not configs:
            raise InvalidInput("This needs a cluster: set `cluster_url`.")
        self.url_credentials = next((dict(config.headers) for config in configs if config.headers), {})
        self._nodes = [Node(config) for config in configs]
        self._turns = count()
        self._seconds = settings.cluster_timeout

    def request(
        self,
        method: str,
        target: str,
        body: bytes | Iterable[bytes] | None,
        headers: Mapping[str, str],
        seconds: float | None,
        stream: bool,
    ) -> Response:
        if not target.startswith("/"):
            raise InvalidInput("A path in the cluster must start with a slash.")
        seconds = seconds or self._seconds
        timeout = Timeout(connect=min(seconds, CONNECT_SECONDS), read=seconds)
        fault = ""
        for node in self._candidates():
            try:
                response = node.pool.urlopen(
                    method,
                    node.prefix + target,
                    body,
                    headers,
                    retries=_NO_RETRIES,
                    redirect=False,
                    assert_same_host=False,
                    timeout=timeout,
                    preload_content=not stream,
                    decode_content=not stream,
                )
            except HTTPError as error:
                fault = f"{node.url} {_describe(error)}"
                # One slow query must not shut everybody out, so a silent node gets a chance to show that it is up.
                slow = isinstance(error, ReadTimeoutError)
                if slow and not node.fault and _answers(node, timeout):
                    break
                node.fault = fault
                waited = slow or type(error) is ConnectTimeoutError
                node.rests_until = monotonic() + (REST_SECONDS if waited or len(self._nodes) > 1 else 0)
                if not (isinstance(error, ConnectTimeoutError) or _is_repeatable(method, target, body)):
                    break
            else:
                node.fault, node.rests_until = "", 0.0
                return response
        fault = fault or "; ".join(node.fault for node in self._nodes)
        raise Unavailable(f"The cluster is unavailable: {fault}")

    def close(self) -> None:
        for node in self._nodes:
            node.pool.close()

    def _candidates(self) -> Iterator[Node]:
        turn = next(self._turns) % len(self._nodes)
        for node in self._nodes[turn:] + self._nodes[:turn]:
            if not node.rests_until:
                yield node
            elif node.rests_until <= (now := monotonic()):
                node.rests_until = now + REST_SECONDS  # One request finds out; the rest do not queue behind it.
                yield node


def _node_config(url: str, settings: Settings) -> NodeConfig:
    try:
        config = url_to_node_config(url, use_default_ports_for_scheme=True)
    except ValueError:
        config = None  # The library's message quotes the URL, password and all.
    if config is None or config.scheme not in ("http", "https"):
        raise InvalidInput("`cluster_url` must be like https://search.example.org:9200.")
    if config.scheme == "https":
        try:
            config = replace(config, ssl_context=ssl.create_default_context(cafile=settings.cluster_ca))
        except OSError as error:
            raise InvalidInput(f"`cluster_ca` must be a file of PEM certificates: {error}") from error
    return replace(config, connections_per_node=CONNECTIONS)


def _is_repeatable(method: str, target: str, body: object) -> bool:
    reads = method in ("GET", "HEAD") or (method == "POST" and _IS_QUERY(target) is not None)
    return reads and "/scroll" not in target and isinstance(body, bytes | None)


def _answers(node: Node, timeout: Timeout) -> bool:
    try:
        node.pool.urlopen("HEAD", node.prefix + "/", retries=_NO_RETRIES, timeout=timeout.connect_timeout)
    except HTTPError:
        return False
    return True


def _describe(error: HTTPError) -> str:
    if isinstance(error, NewConnectionError):
        return f"cannot be reached ({error.__cause__})"
    if isinstance(error, ConnectTimeoutError | ReadTimeoutError):
        return "did not answer in time"
    if isinstance(error, SSLError):
        return f"failed the TLS handshake; check `cluster_ca` ({error})"
    return "broke off the connection"
