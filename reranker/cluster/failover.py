"""When a request may be sent to another node. The transport's pool takes the nodes in turn and sets dead ones aside.

The transport's own retry loop is not used, since it would repeat a write whose connection broke after it was sent.
"""

import re
import ssl
from collections.abc import Callable, Mapping
from threading import Lock
from typing import TypeVar, cast

from elastic_transport import NodePool
from urllib3 import BaseHTTPResponse, Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, ReadTimeoutError, SSLError

from reranker.cluster.node import CONNECT_SECONDS, REST_SECONDS, Content, Node, node_config
from reranker.core.errors import InvalidInput, Unavailable
from reranker.core.settings import Settings

Result = TypeVar("Result")

SMALL_BODY_BYTES = 1 << 16

# POSTs that change nothing. A scroll is not among them: a repeat would skip a batch.
_IS_QUERY = re.compile(r"(/[^/]+)?/_(m?search|count|mget|field_caps|render)(/template)?(\?|$)").match


class Failover:
    """No reply is ever retried, whatever its status, and nor is a write that may have arrived."""

    def __init__(self, settings: Settings) -> None:
        configs = [node_config(url, settings.cluster_ca) for url in dict.fromkeys(settings.cluster_url)]
        if not configs:
            raise InvalidInput("This needs a cluster: set `cluster_url`.")
        self.url_credentials = next((dict(config.headers) for config in configs if config.headers), {})
        self._pool = NodePool(
            [*dict.fromkeys(configs)], Node, max_dead_node_backoff=REST_SECONDS, randomize_nodes=False
        )
        self._choosing = Lock()  # The pool iterates over its live nodes, which another thread's failure changes.
        self._seconds = settings.cluster_timeout

    def request(
        self,
        method: str,
        target: str,
        body: Content,
        headers: Mapping[str, str],
        seconds: float | None,
        read: Callable[[BaseHTTPResponse], Result],
    ) -> Result:
        """What `read` makes of the first reply. If it cannot read one, that too is the node's failure."""
        if not target.startswith("/"):
            raise InvalidInput("A path in the cluster must start with a slash.")
        seconds, fault = seconds or self._seconds, ""
        # urllib3 sends the body under the timeout for connecting.
        is_small = not body or (isinstance(body, bytes) and len(body) < SMALL_BODY_BYTES)
        timeout = Timeout(connect=min(seconds, CONNECT_SECONDS if is_small else self._seconds), read=seconds)
        for _ in range(len(self._pool)):
            with self._choosing:
                node = cast(Node, self._pool.get())
            if node.is_resting():
                fault = fault or node.fault
                continue
            try:
                result = read(node.open(method, target, body, headers, timeout))
            except HTTPError as error:
                fault = f"{node.base_url} {_describe(error)}"
                is_slow = isinstance(error, ReadTimeoutError) and not node.fault
                # One slow query must not shut everybody out, so a silent node gets a chance to show that it is up.
                if is_slow and seconds >= self._seconds and node.answers(seconds):
                    break
                if not (is_slow and seconds < self._seconds):  # Nor must a look-up that was in a hurry.
                    self._mark_dead(node, fault, error)
                if not (_was_not_sent(error) or _is_repeatable(method, target, body)):
                    break
            else:
                if node.fault:
                    self._mark_live(node)
                return result
        raise Unavailable(f"The cluster is unavailable: {fault}")

    def close(self) -> None:
        for node in self._pool.all():
            node.close()

    def _mark_dead(self, node: Node, fault: str, error: HTTPError) -> None:
        node.set_fault(fault, rest=_timed_out(error))
        if len(self._pool) > 1:  # A lone node has no stand-in, and the pool would log every failure.
            with self._choosing:
                self._pool.mark_dead(node)

    def _mark_live(self, node: Node) -> None:
        node.set_fault("")
        with self._choosing:
            self._pool.mark_live(node)


def _is_repeatable(method: str, target: str, body: Content) -> bool:
    reads = method in ("GET", "HEAD") or (method == "POST" and _IS_QUERY(target) is not None)
    return reads and "/scroll" not in target and isinstance(body, bytes | None)


def _was_not_sent(error: HTTPError) -> bool:
    is_untrusted = isinstance(error, SSLError) and isinstance(error.args[0], ssl.SSLCertVerificationError)
    return is_untrusted or isinstance(error, ConnectTimeoutError | NewConnectionError)


def _timed_out(error: HTTPError) -> bool:
    return isinstance(error, ConnectTimeoutError | ReadTimeoutError) and not isinstance(error, NewConnectionError)


def _describe(error: HTTPError) -> str:
    if _timed_out(error):
        return "did not answer in time"
    if isinstance(error, SSLError):
        return f"failed the TLS handshake; check `cluster_ca` ({error})"
    if isinstance(error, NewConnectionError):
        return f"cannot be reached ({error.__cause__})"
    return "broke off the connection"
