"""Serving the Flask application through Granian's ASGI interface.

Granian's WSGI interface blanks a header that holds an accent, decodes the path for good, and gives each body a thread
for as long as its sender likes. Here a request takes a thread only once its body has arrived.
"""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from io import BufferedReader, BytesIO, RawIOBase
from math import inf
from typing import Any, NamedTuple
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import ClientDisconnected, HTTPException, RequestTimeout

from reranker.core.waiting import WouldWait, on_event_loop

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

BLOCK_BYTES = 1 << 20  # A body up to this size is awaited whole. A longer one is streamed, a block at a time.
BLOCK_SECONDS = 15.0
THREADS = 128  # Most only wait for the cluster. They start as they are needed.
STREAMING_THREADS = 32  # Kept apart, so that slow uploads hold up no search.
INLINE_BYTES = 64 << 10
INLINE_WAIT, THREADED_SECONDS = 0.002, 1.0


class Reply(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: Iterable[bytes]


class Bridge:
    """An ASGI application that runs a WSGI one, on threads wherever it may have to wait."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        self._threads, self._streaming = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(STREAMING_THREADS)
        self._usual_wait = self._threaded_until = 0.0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        loop, environ = asyncio.get_running_loop(), _environ(scope)
        length = int(environ.get("CONTENT_LENGTH", 0))
        body = Body(receive, length)
        if length <= BLOCK_BYTES:
            await body.receive_block()
        environ["wsgi.input"] = BytesIO(body.block) if body.is_whole else BufferedReader(body)
        threads = self._threads if body.is_whole or body.failure else self._streaming
        is_short_rerank = environ["PATH_INFO"] == "/_rerank" and body.is_whole and len(body.block) <= INLINE_BYTES
        reply = self._call_inline(environ | {"wsgi.input": BytesIO(body.block)}) if is_short_rerank else None
        reply = reply or await loop.run_in_executor(threads, self._call, environ)
        await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
        if isinstance(reply.body, list):
            return await send({"type": "http.response.body", "body": b"".join(reply.body)})
        try:
            chunks = iter(reply.body)
            while (chunk := await loop.run_in_executor(threads, next, chunks, None)) is not None:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            return await send({"type": "http.response.body", "body": b""})
        finally:
            getattr(reply.body, "close", bool)()

    def _call_inline(self, environ: WSGIEnvironment) -> Reply | None:
        """Answer on the event loop itself, or return None if the request needs a thread.

        A rerank needs the processor and little else, and passing it to a thread would add a third to its cost. It
        gets one if it has to ask the cluster, and for a while after reranks have had to wait, as for a slow Redis.
        """
        began, worked = time.monotonic(), time.thread_time()
        if began < self._threaded_until:
            return None
        outer = on_event_loop.set(True)
        try:
            return self._call(environ)
        except WouldWait:
            return None
        finally:
            on_event_loop.reset(outer)
            waited = (ended := time.monotonic()) - began - (time.thread_time() - worked)
            self._usual_wait += (waited - self._usual_wait) / 10
            if self._usual_wait > INLINE_WAIT:
                self._threaded_until, self._usual_wait = ended + THREADED_SECONDS, 0.0

    def _call(self, environ: WSGIEnvironment) -> Reply:
        started: list[Any] = []
        body = self._app(environ, lambda *arguments: started.extend(arguments))  # type: ignore[arg-type]
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in started[1]]
        return Reply(int(started[0][:3]), headers, body)


class Body(RawIOBase):
    """A request's body, received on the event loop and read on a thread. A failure is raised to the reader."""

    def __init__(self, receive: Receive, length: int) -> None:
        """`length` is 0 if it is not known."""
        self._receive, self._loop = receive, asyncio.get_running_loop()
        self._awaited = length or inf
        self.block = bytearray()
        self.is_whole = False
        self.failure: HTTPException | None = None

    async def receive_block(self) -> None:
        try:
            async with asyncio.timeout(BLOCK_SECONDS):
                while not (self.is_whole or self.failure) and len(self.block) <= BLOCK_BYTES:
                    message = await self._receive()
                    if message["type"] == "http.disconnect":
                        self.failure = ClientDisconnected("The connection closed before the body ended.")
                    else:
                        self.block += message["body"]
                        self._awaited -= len(message["body"])
                        # Waiting to be told that it has ended would cost another trip through the server's threads.
                        self.is_whole = not (self._awaited and message.get("more_body"))
        except TimeoutError:
            self.failure = RequestTimeout(f"Each MiB of a body must arrive within {BLOCK_SECONDS:g} seconds.")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.block:
            asyncio.run_coroutine_threadsafe(self.receive_block(), self._loop).result()
        if self.failure:
            raise self.failure
        size = min(len(buffer), len(self.block))
        buffer[:size] = self.block[:size]
        del self.block[:size]
        return size


def _environ(scope: Message) -> WSGIEnvironment:
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "RAW_URI": f"{path}?{query}" if query else path,
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1").upper(), raw_value.decode("latin-1")
        # WSGI would take X_Forwarded_User for X-Forwarded-User, which a sign-on proxy does not think to remove.
        if not (name.startswith("X") and "_" in name):
            variable = ("" if name in ("CONTENT-LENGTH", "CONTENT-TYPE") else "HTTP_") + name.replace("-", "_")
            environ[variable] = f"{environ[variable]},{value}" if variable in environ else value
    return environ
