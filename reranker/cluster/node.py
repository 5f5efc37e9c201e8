"""One of the cluster's nodes, and the connections that are kept open to it.

They are the standard library's. Through urllib3, each round trip takes twice the processor time.
"""

import gzip
import ssl
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from string import punctuation
from urllib.parse import quote

from elastic_transport.client_utils import url_to_node_config
from urllib3.util import wait_for_read

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings

Content = bytes | Iterable[bytes] | None

FAILURES = (OSError, HTTPException, EOFError, zlib.error)  # The last two are of a reply that can't be inflated.
MAX_IDLE = 128
CONNECT_SECONDS = 2.0
CHUNK_BYTES = 1 << 16


class Unreachable(OSError):
    """No connection was made, so nothing was sent."""


class Node:
    def __init__(self, url: str, settings: Settings) -> None:
        try:
            config = url_to_node_config(url, use_default_ports_for_scheme=True)
        except ValueError:
            config = None  # The library's message quotes the URL, password and all.
        if config is None or config.scheme not in ("http", "https"):
            raise InvalidInput("`cluster_url` must be like https://search.example.org:9200.")
        address, self._prefix = f"{config.host}:{config.port}", config.path_prefix
        self.url, self.credentials = f"{config.scheme}://{address}{self._prefix}", dict(config.headers)
        self.fault = ""  # Why it is thought to be down, if it is.
        self.rests_until = 0.0
        self._idle: deque[HTTPConnection] = deque()
        self._new = partial(HTTPConnection, address)
        if config.scheme == "https":
            try:
                self._new = partial(
                    HTTPSConnection, address, context=ssl.create_default_context(cafile=settings.cluster_ca)
                )
            except OSError as error:
                raise InvalidInput(f"`cluster_ca` must be a file of PEM certificates: {error}") from error

    def request(
        self, method: str, target: str, body: Content, headers: Mapping[str, str], seconds: float
    ) -> "Response":
        connection = self._kept() or self._connect(min(seconds, CONNECT_SECONDS))
        try:
            if connection.sock.gettimeout() != seconds:
                connection.sock.settimeout(seconds)
            with suppress(ConnectionError):  # The node may refuse a body before it has read it all, and say why.
                connection.request(method, quote(self._prefix + target, safe=punctuation), body, headers)
            return Response(connection, self._idle)
        except BaseException:
            connection.close()
            raise

    def close(self) -> None:
        while connection := self._kept():
            connection.close()

    def _kept(self) -> HTTPConnection | None:
        """An idle connection with something to read is one that the node has closed."""
        with suppress(IndexError):
            while wait_for_read((connection := self._idle.pop()).sock, timeout=0):
                connection.close()
            return connection
        return None

    def _connect(self, seconds: float) -> HTTPConnection:
        connection = self._new(timeout=seconds)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise Unreachable from error
        return connection


class Response:
    """A reply whose body is yet to come. Take it `whole`, or take it as it was sent, in chunks, and then `close`."""

    def __init__(self, connection: HTTPConnection, idle: deque[HTTPConnection]) -> None:
        self._connection, self._idle, self._reply = connection, idle, connection.getresponse()
        self._finished = self._closed = False
        self.status, self.headers = self._reply.status, self._reply.headers

    def whole(self) -> bytes:
        with closing(self):
            body, self._finished = self._reply.read(), True
        return gzip.decompress(body) if self.headers["content-encoding"] == "gzip" else body

    def __iter__(self) -> Iterator[bytes]:
        yield from iter(partial(self._reply.read, CHUNK_BYTES), b"")
        if self._reply.length:  # Read in parts, a body that is cut short just ends.
            raise EOFError("The cluster broke off its reply.")
        self._finished = True

    def close(self) -> None:
        if self._closed:  # By now its connection may be another request's.
            return
        self._closed = True
        self._reply.close()
        if self._finished and self._connection.sock and len(self._idle) < MAX_IDLE:
            self._idle.append(self._connection)
        else:
            self._connection.close()
