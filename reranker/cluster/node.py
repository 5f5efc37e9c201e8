"""One of the cluster's nodes, as the transport's node pool holds it."""

import ssl
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from time import monotonic

import urllib3
from elastic_transport import BaseNode, NodeConfig
from elastic_transport.client_utils import url_to_node_config
from urllib3.exceptions import HTTPError

from reranker.cluster.credentials import AWS_SIGNATURE
from reranker.core.errors import InvalidInput

Content = bytes | Iterable[bytes] | None

KEPT_CONNECTIONS = 128
CONNECT_SECONDS = 2.0
REST_SECONDS = 5.0  # How long a node that kept us waiting is left alone.


class Node(BaseNode):
    """Unlike the transport's own node, it can stream a body in either direction, and adds no credentials."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        tls = {"ssl_context": config.ssl_context} if config.ssl_context else {}
        self._pool = urllib3.connection_from_url(self.base_url, maxsize=KEPT_CONNECTIONS, retries=False, **tls)
        self.fault = ""  # Why it is thought to be down, if it is.
        self._rests_until = 0.0

    def open(
        self, method: str, target: str, body: Content, headers: Mapping[str, str], timeout: urllib3.Timeout
    ) -> urllib3.BaseHTTPResponse:
        """Send a request, and return once the reply's headers have come."""
        target = self.path_prefix + target.replace("#", "%23")  # urllib3 would drop the rest as a fragment.
        if AWS_SIGNATURE in headers:
            from reranker.cluster.aws import signed

            target, body, headers = signed(method, self.base_url.removesuffix(self.path_prefix), target, body, headers)
        return self._pool.urlopen(method, target, body, headers, redirect=False, timeout=timeout, preload_content=False)

    def answers(self, seconds: float) -> bool:
        try:
            self.open("HEAD", "/", None, {}, urllib3.Timeout(min(seconds, CONNECT_SECONDS))).read()
        except HTTPError:
            return False
        return True

    def set_fault(self, fault: str, rest: bool = False) -> None:
        """Requests to a resting node fail at once, so that a silent one does not hold every thread of a worker."""
        self.fault, self._rests_until = fault, monotonic() + REST_SECONDS if rest else 0.0

    def is_resting(self) -> bool:
        """When the rest is over, one request finds out whether the node is back. The others do not queue behind it."""
        if self._rests_until > monotonic():
            return True
        if self._rests_until:
            self.set_fault(self.fault, rest=True)
        return False

    def close(self) -> None:
        self._pool.close()


def node_config(url: str, ca: Path | None) -> NodeConfig:
    """Credentials in the URL come back as the config's `headers`."""
    try:
        config = url_to_node_config(url, use_default_ports_for_scheme=True)
    except ValueError:
        config = None  # The library's message quotes the URL, password and all.
    if config is None or config.scheme not in ("http", "https"):
        raise InvalidInput("`cluster_url` must be like https://search.example.org:9200.")
    return replace(config, ssl_context=_trusting(ca)) if config.scheme == "https" else config


def _trusting(ca: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InvalidInput(f"`cluster_ca` must be a file of PEM certificates: {error}") from error
    if ca:  # Python 3.13 demands `keyUsage`, which the CAs that Elasticsearch generated before April 2025 lack.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
