"""A load client that costs far less than what it measures: ready-made requests, raw keep-alive sockets, one thread."""

import re
import selectors
import socket
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import msgspec
import numpy as np

HOST = "127.0.0.1"
CONNECTIONS = 4
PATIENCE = 120
RERANKED = b'"reranked":true'
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


@dataclass
class Timing:
    """Timings add up, so that rounds can be pooled."""

    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    wrong: list[bytes] = field(default_factory=list)

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.latencies + other.latencies, self.seconds + other.seconds, self.wrong + other.wrong)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    @property
    def median(self) -> float:
        return float(np.median(self.latencies))

    @property
    def p99(self) -> float:
        return float(np.percentile(self.latencies, 99))


def encode(path: str, body: Any = None, method: str = "", headers: Mapping[str, str] = {}) -> bytes:
    """A whole HTTP request: by default a POST if it has a body, and a GET if not."""
    content = b"" if body is None else msgspec.json.encode(body)
    fields = {"Host": HOST, "Content-Type": "application/json", "Content-Length": len(content), **headers}
    lines = [f"{method or ('POST' if content else 'GET')} {path} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


def drive(port: int, requests: Iterable[bytes], expected: bytes = b"", connections: int = CONNECTIONS) -> Timing:
    """Keep one request in flight on each connection. A reply is wrong unless it is a 200 that holds `expected`."""
    waiting, timing = iter(requests), Timing()
    flights: dict[Any, tuple[float, bytearray]] = {}

    def send(connection: Any) -> None:
        if request := next(waiting, None):
            flights[connection] = perf_counter(), bytearray()
            connection.sendall(request)
        else:
            selector.unregister(connection)

    with ExitStack() as opened:
        selector = opened.enter_context(selectors.DefaultSelector())
        for _ in range(connections):
            connection = opened.enter_context(socket.create_connection((HOST, port)))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(connection, selectors.EVENT_READ, connection)
        started = perf_counter()
        for key in list(selector.get_map().values()):
            send(key.data)
        while flights:
            if not (ready := selector.select(PATIENCE)):
                raise TimeoutError(f"Port {port} gave no reply in {PATIENCE} s.")
            for key, _ in ready:
                if not (received := key.data.recv(65_536)):
                    raise ConnectionError(f"Port {port} closed a connection.")
                sent, reply = flights[key.data]
                reply += received
                if _is_whole(reply):
                    timing.latencies.append(perf_counter() - sent)
                    del flights[key.data]
                    send(key.data)
                    if not (reply.startswith(b"HTTP/1.1 200") and expected in reply):
                        timing.wrong.append(bytes(reply[:600]))
        timing.seconds = perf_counter() - started
    return timing


def _is_whole(reply: bytearray) -> bool:
    if (head := reply.find(b"\r\n\r\n")) < 0:
        return False
    if length := CONTENT_LENGTH.search(reply, 0, head):
        return len(reply) >= head + 4 + int(length[1])
    return reply.endswith(b"\r\n0\r\n\r\n")
