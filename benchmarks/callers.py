"""The load generator: callers that each keep a connection, and send one post in a request."""

import asyncio
import json
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_CONNECTIONS = 2000  # at a set rate; more than the server lets wait


@dataclass
class Results:
    """By status, where 0 stands for a broken connection."""

    seconds: float = 0
    times: dict[int, list[float]] = field(default_factory=dict)
    beginnings: Counter[bytes] = field(default_factory=Counter)  # these name the model

    def count(self, status: int) -> int:
        return len(self.times.get(status, ()))

    def rate(self, status: int = 200) -> float:
        return self.count(status) / self.seconds

    def answered_by(self, version: str) -> int:
        return self.beginnings[f'{{"model":"{version}"'.encode()]

    @property
    def failures(self) -> int:
        """Requests that were neither answered nor refused as too many."""
        return sum(map(self.count, self.times.keys() - {200, 429}))

    def milliseconds(self, percentile: int, status: int = 200) -> float:
        return 1000 * np.percentile(self.times.get(status, np.nan), percentile)


def requests_for(texts: Sequence[str]) -> Iterator[bytes]:
    head = b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    bodies = (json.dumps({"text": text}).encode() for text in texts)
    return cycle([head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies])


async def one_after_another(
    port: int, requests: Iterator[bytes], callers: int, seconds: float
) -> Results:
    """Each caller sends its next request as soon as it has an answer."""
    results, connections = Results(), await _connect(port, callers)
    began = time.perf_counter()

    async def keep_calling(connection: Connection) -> None:
        while time.perf_counter() < began + seconds:
            if not await _call(connection, next(requests), results):
                break
        connection[1].close()

    await asyncio.gather(*map(keep_calling, connections))
    results.seconds = time.perf_counter() - began
    return results


async def at_a_rate(port: int, requests: Iterator[bytes], rate: float, seconds: float) -> Results:
    """Requests are sent on time, answered or not, for as long as a connection is free."""
    results, idle = Results(seconds), deque(await _connect(port, _CONNECTIONS))
    began, due = time.perf_counter(), 0

    async def call(connection: Connection) -> None:
        if await _call(connection, next(requests), results):
            idle.append(connection)

    async with asyncio.TaskGroup() as calls:
        while (elapsed := time.perf_counter() - began) < seconds:
            earlier, due = due, int(elapsed * rate)
            for _ in range(min(due - earlier, len(idle))):
                calls.create_task(call(idle.popleft()))
            await asyncio.sleep(0.001)
    for _, writer in idle:
        writer.close()
    return results


async def _connect(port: int, count: int) -> list[Connection]:
    return [await asyncio.open_connection("127.0.0.1", port) for _ in range(count)]


async def _call(connection: Connection, request: bytes, results: Results) -> bool:
    """Whether the connection can be used again."""
    (reader, writer), began = connection, time.perf_counter()
    try:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        status = int(head[9:12])
    except (OSError, RuntimeError, asyncio.IncompleteReadError):
        status = 0
    results.times.setdefault(status, []).append(time.perf_counter() - began)
    if status == 200:
        results.beginnings[body.partition(b",")[0]] += 1
    return status != 0
