"""Real Kafka and Redis together. `python -m harness.services.stack` runs them until Ctrl-C."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from harness.services.containers import docker_answers
from harness.services.kafka import Kafka, run_kafka
from harness.services.redis import RedisServer, run_redis
from upstander.schemas.errors import UpstanderError


@dataclass(frozen=True)
class Stack:
    kafka: Kafka
    redis: RedisServer


@contextmanager
def run_stack() -> Iterator[Stack]:
    with run_redis(contained=docker_answers()) as redis, run_kafka() as kafka:
        yield Stack(kafka, redis)


def main() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), run_stack() as stack:
            print(f"UPSTANDER_BROKER={stack.kafka.address()}")
            print(f"UPSTANDER_REDIS={stack.redis.url}", flush=True)
            print("Export those two in another terminal. Ctrl-C stops both.", file=sys.stderr)
            signal.pause()
    except UpstanderError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
