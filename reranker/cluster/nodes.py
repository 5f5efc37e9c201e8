"""The cluster's nodes: which to try, and when a request may be sent to another."""

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from time import monotonic
from typing import TypeVar

from reranker.cluster.node import CONNECT_SECONDS, FAILURES, Content, Node, Response, Unreachable
from reranker.core.errors import InvalidInput, Unavailable
from reranker.core.settings import Settings

Taken = TypeVar("Taken")

REST_SECONDS = 5.0  # How long a node that kept us waiting is left alone.

# POSTs that change nothing. A scroll is not among them: a repeat would skip a batch.
_IS_QUERY = re.compile(r"(/[^/]+)?/_(m?search|count|mget|field_caps|render)(/template)?(\?|$)").match


class Nodes:
    """Takes the nodes in turn. No reply is ever retried, whatever its status, nor a write that may have arrived."""

    def __init__(self, settings: Settings) -> None:
        self._nodes = [Node(url, settings) for url in settings.cluster_url]
        if not self._nodes:
            raise InvalidInput("This needs a cluster: set `cluster_url`.")
        self.url_credentials = next((node.credentials for node in self._nodes if node.credentials), {})
        self._turns = count()
        self._seconds = settings.cluster_timeout

    def request(
        self,
        method: str,
        target: str,
        body: Content,
        headers: Mapping[str, str],
        seconds: float | None,
        take: Callable[[Response], Taken],
    ) -> Taken:
        """If `take` fails to read the response, that too is the node's failure."""
        if not target.startswith("/"):
            raise InvalidInput("A path in the cluster must start with a slash.")
        seconds, fault = seconds or self._seconds, ""
        for node in self._candidates():
            try:
                taken = take(node.request(method, target, body, headers, seconds))
            except FAILURES as error:
                fault = f"{node.url} {_describe(error)}"
                # One slow query must not shut everybody out, so a silent node gets a chance to show that it is up.
                slow = isinstance(error, TimeoutError)
                if slow and not node.fault and _answers(node, min(seconds, CONNECT_SECONDS)):
                    break
                node.fault = fault
                waited = slow or isinstance(error.__cause__, TimeoutError)
                node.rests_until = monotonic() + (REST_SECONDS if waited or len(self._nodes) > 1 else 0)
                if not (isinstance(error, Unreachable) or _is_repeatable(method, target, body)):
                    break
            else:
                node.fault, node.rests_until = "", 0.0
                return taken
        fault = fault or "; ".join(node.fault for node in self._nodes)
        raise Unavailable(f"The cluster is unavailable: {fault}")

    def close(self) -> None:
        for node in self._nodes:
            node.close()

    def _candidates(self) -> Iterator[Node]:
        turn = next(self._turns) % len(self._nodes)
        for node in self._nodes[turn:] + self._nodes[:turn]:
            if not node.rests_until:
                yield node
            elif node.rests_until <= (now := monotonic()):
                node.rests_until = now + REST_SECONDS  # One request finds out; the rest do not queue behind it.
                yield node


def _is_repeatable(method: str, target: str, body: Content) -> bool:
    reads = method in ("GET", "HEAD") or (method == "POST" and _IS_QUERY(target) is not None)
    return reads and "/scroll" not in target and isinstance(body, bytes | None)


def _answers(node: Node, seconds: float) -> bool:
    try:
        node.request("HEAD", "/", None, {}, seconds).whole()
    except FAILURES:
        return False
    return True


def _describe(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error, Unreachable) else error
    if isinstance(cause, TimeoutError):
        return "did not answer in time"
    if cause is error:
        return "broke off the connection"
    if isinstance(cause, ssl.SSLError):
        return f"failed the TLS handshake; check `cluster_ca` ({cause})"
    return f"cannot be reached ({cause})"
