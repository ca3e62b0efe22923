"""Ten minutes of posts through workers that suffer one fault after another.

    python -m benchmarks.soak [MINUTES]

One worker is never restarted, so that its memory can be watched. The faults fall on a second one,
on the broker and on Redis. Every post is audited, so an unflagged post can't vanish unseen either.
"""

import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from itertools import count

import psutil
from confluent_kafka.admin import NewPartitions

from benchmarks.services import fresh_platform
from harness.delivery import make_posts, outcome
from harness.platform import WITH_PERMISSIONS, Platform, as_bytes, eventually
from harness.services.containers import docker_answers
from harness.services.kafka import Kafka, run_kafka
from harness.services.redis import RedisServer, run_redis
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.registry.redis_client import open_redis
from upstander.scoring.registry.store import Registry
from upstander.streamer.services.apps import AppProcess

POSTS_A_SECOND = 500
CALM_SECONDS = 4


class Faults:
    """Each public method is one fault, with its repair."""

    def __init__(self, platform: Platform, kafka: Kafka, redis: RedisServer) -> None:
        self._platform, self._kafka, self._redis = platform, kafka, redis
        self._names, self.stops = count(), []
        self.model_swap()
        self.steady, self._faulty = self._worker(), self._worker()

    def kill_9(self) -> None:
        self._faulty.kill()
        self._faulty = self._worker()

    def sigterm(self) -> None:
        started = time.monotonic()
        self.stops.append((self._faulty.stop(), time.monotonic() - started))
        self._faulty = self._worker()

    def frozen_worker(self) -> None:
        self._faulty.pause()
        time.sleep(10)
        self._faulty.resume()

    def broker_restart(self) -> None:
        self._kafka.runner.kill()
        self._kafka.start()

    def broker_pause(self) -> None:
        self._kafka.runner.pause()
        time.sleep(18)
        self._kafka.runner.resume()

    def rejected_produce_and_kill_9(self) -> None:
        with self._platform.read_only(self._platform.settings.topic("flags")):
            time.sleep(4)
            self._faulty.kill()
        self._faulty = self._worker()

    def added_partition(self) -> None:
        admin, topic = self._platform.admin(), self._platform.posts_topic
        partitions = len(admin.list_topics(topic).topics[topic].partitions)
        admin.create_partitions([NewPartitions(topic, partitions + 1)])[topic].result()

    def redis_outage(self) -> None:
        self._redis.runner.kill()
        time.sleep(3)
        self._redis.start()

    def redis_flush(self) -> None:
        open_redis(self._platform.settings).flushall()
        time.sleep(3)
        self.model_swap()

    def model_swap(self) -> None:
        """The same weights under a new version, so that one offline scoring judges them all."""
        copy = load_starter("starter-fast").with_card(name=f"copy {next(self._names)}")
        registry = Registry.open(self._platform.settings)
        registry.publish(copy)
        registry.promote(copy.version)

    def check_workers(self) -> None:
        for worker in (self.steady, self._faulty):
            eventually(worker.ready)

    def _worker(self) -> AppProcess:
        return self._platform.start("worker", audit_rate=1)


class PostSender(threading.Thread):
    """Steady posts, and each second a message that is none."""

    def __init__(self, platform: Platform) -> None:
        super().__init__(daemon=True)
        self.posts, self.junk, self.failures, self.over = [], 0, [], threading.Event()
        self._topic = platform.posts_topic
        self._producer = platform.producer(**{"topic.metadata.refresh.interval.ms": 3_000})

    def run(self) -> None:
        for second in count():
            self._send(b"\xff junk %d" % second, None)
            self.junk += 1
            for number, post in enumerate(make_posts(POSTS_A_SECOND, f"s{second}-")):
                self._send(as_bytes(post), post["id"])
                self.posts.append(post)
                if number % 10 == 0:
                    time.sleep(10 / POSTS_A_SECOND)
            if self.over.is_set():
                break
        self._producer.flush()

    def _send(self, message: bytes, key: str | None) -> None:
        self._producer.produce(self._topic, message, key, on_delivery=self._delivered)
        self._producer.poll(0)

    def _delivered(self, error: object, _: object) -> None:
        if error:
            self.failures.append(error)


def inject(faults: Faults, seconds: float) -> Counter[str]:
    """Every fault once in a seeded order, and again, until the time is up."""
    names = [name for name in vars(Faults) if name[0] != "_" and name != "check_workers"]
    chooser, done, started = random.Random(0), Counter(), time.monotonic()
    print("| second | after | the steady worker's MB |\n|---|---|---|")
    while True:
        for name in chooser.sample(names, len(names)):
            fault: Callable[[], None] = getattr(faults, name)
            fault()
            faults.check_workers()
            time.sleep(CALM_SECONDS)
            done[name] += 1
            resident = psutil.Process(faults.steady.pid).memory_info().rss / 2**20
            elapsed = time.monotonic() - started
            print(f"| {elapsed:.0f} | {name.replace('_', ' ')} | {resident:.0f} |", flush=True)
            if elapsed > seconds:
                return done


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 10
    with (
        run_kafka(properties=WITH_PERMISSIONS) as kafka,
        run_redis(contained=docker_answers()) as redis,
        fresh_platform({"broker": kafka.address(), "redis": redis.url}) as platform,
    ):
        faults = Faults(platform, kafka, redis)
        (traffic := PostSender(platform)).start()
        done = inject(faults, 60 * minutes)
        traffic.over.set()
        traffic.join()
        if traffic.failures:
            sys.exit(f"The soak's own producer failed: {traffic.failures[0]}")
        platform.drain()
        result = outcome(platform, traffic.posts)
        dead_letters = len({letter["payload"] for letter in platform.read("dead-letters")})
    print(
        f"\n{done.total()} faults, {len(traffic.posts):,} posts: {len(result.lost)} lost, "
        f"{len(result.wrong)} misjudged, {result.duplicated:,} duplicated. "
        f"{dead_letters} of {traffic.junk} other messages are dead letters."
    )
    print("SIGTERM:", ", ".join(f"exit {code} in {took:.1f} s" for code, took in faults.stops))
    sys.exit(bool(result.lost or result.wrong or dead_letters != traffic.junk))


if __name__ == "__main__":
    main()
