"""Time the proxy in front of a cluster that takes 200 ms, with 100 searches at once.

A real cluster on the same machine would be the limit, so a stand-in asks it each thing once and replays its reply
after the delay. Run as a module, this is that stand-in: `python -m perf.slow_cluster PORT CLUSTER_URL`.
"""

import asyncio
import sys
from contextlib import closing, suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import urllib3

from perf.bench import listening, serve
from perf.client import CONTENT_LENGTH, HOST, RERANKED, Timing, drive, encode
from perf.report import Target, faults, ms, print_table
from perf.stack import match, on_cluster

DELAY = 0.2
AT_ONCE = 100
ROUNDS, WAVES = 3, 10


def measure(work: Path) -> list[Target]:
    with on_cluster(work) as stack:
        (folder := stack.folder / "stand-in").mkdir()
        with (
            listening(lambda port: [sys.executable, "-m", __name__, port, stack.cluster_url], folder) as slow,
            serve(stack.folder, **stack.settings | {"cluster_url": f"http://{HOST}:{slow.port}"}) as proxy,
        ):
            bodies = stack.world.requests()
            queries = [body["query"] for body in islice(bodies, AT_ONCE)]

            def searches(count: int) -> list[bytes]:
                return [
                    encode(f"/{stack.index}/_search", match(query), headers={"X-Reranker-User": body["user"]})
                    for query, body in zip(cycle(queries), islice(bodies, count))
                ]

            ways = {"Direct": (slow.port, b'"_id"'), "Proxied": (proxy.port, RERANKED)}
            for port, _ in ways.values():
                drive(port, searches(2 * AT_ONCE), connections=AT_ONCE)
            burst, held = ({way: Timing() for way in ways} for _ in range(2))
            for _ in range(ROUNDS):
                for way, (port, expected) in ways.items():
                    timing = drive(port, searches((1 + WAVES) * AT_ONCE), expected, AT_ONCE)
                    burst[way] += Timing(timing.latencies[:AT_ONCE])
                    held[way] += Timing(timing.latencies[AT_ONCE:], timing.seconds, timing.wrong)

    loads = {f"{AT_ONCE} kept in flight": held, f"{AT_ONCE} in the same instant": burst}
    rows = [(load, way, ms(t.median), ms(t.p99), faults(t)) for load in loads for way, t in loads[load].items()]
    print_table(f"One worker, and a cluster that takes {ms(DELAY)}", ["Load", "Way", "Median", "p99", "Wrong"], rows)
    direct, proxied = held.values()
    basis = f"{ms(proxied.p99)} and {ms(direct.p99)}; {burst['Proxied'].p99 / burst['Direct'].p99:.2f}x for a burst"
    what = f"Proxied p99 over direct, slow cluster, {AT_ONCE} in flight"
    return [Target(what, proxied.p99 / direct.p99, "at most", 1.25, basis=basis, wrong=len((direct + proxied).wrong))]


async def stand_in(port: int, cluster_url: str) -> None:
    @cache
    def reply(method: str, target: str, body: bytes) -> bytes:
        json = {"Content-Type": "application/json"}
        real = urllib3.request(method, cluster_url + target, body=body or None, headers=json, timeout=60)
        head = f"HTTP/1.1 {real.status} {real.reason}\r\ncontent-type: application/json\r\n"
        return f"{head}content-length: {len(real.data)}\r\n\r\n".encode() + real.data

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(length[1]) if (length := CONTENT_LENGTH.search(head)) else 0)
                method, target, _ = head.decode().split(" ", 2)
                await asyncio.sleep(DELAY)
                writer.write(reply(method, target, body))

    server = await asyncio.start_server(answer, HOST, port, backlog=4 * AT_ONCE)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(stand_in(int(sys.argv[1]), sys.argv[2]))
