"""The monitor on real Kafka and Redis: Formspring with a kill halfway, or its speed and size."""

import argparse
import time

import psutil

from benchmarks.services import fresh_platform
from harness.messages import decision
from harness.platform import Platform, eventually, real_services
from harness.services.redis import run_redis
from starter import CORPORA
from upstander.measuring.summary import summarise
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Audit, Flag
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.messages import TOPICS
from upstander.streamer.monitor.queries import backlog, estimates_by
from upstander.streamer.replay.simulated_moderator import SimulatedModerator
from upstander.streamer.worker.messages import decision_id
from upstander.terminal import out
from upstander.trainer.reading import Layout, PostFile
from upstander.views.error_rates import estimates_table

FLAGS, ROUNDS = 100_000, 5


def ledger_of(platform: Platform) -> Ledger:
    return Ledger(open_redis(platform.settings), platform.settings)


def final_sums(platform: Platform) -> dict:
    eventually(lambda: backlog(platform.settings) == 0)
    ledger = ledger_of(platform)
    return ledger.totals(ledger.window(settled=False))


def formspring(steady: Platform, killed: Platform) -> None:
    """The same flags, audits and verdicts go to a monitor that lives and to one that is killed."""
    layout = Layout(text="post", label_rule="2 of ans1,ans2,ans3 = yes")
    file = PostFile(CORPORA / "formspring/formspring_data.csv", layout, labelled=True)
    [rows] = file.batches(file.rows)
    steady.send({"id": post.id, "text": post.text} for post in rows.posts)
    with steady.start("worker", "--model", "starter-fast", audit_rate=0.1):
        steady.drain()

    moderator = SimulatedModerator([])
    messages = {name: steady.read(name) for name in ("flags", "audits")}
    for kind, name in ((Flag, "flags"), (Audit, "audits")):
        for message in messages[name]:
            moderator.observe(kind(**message))
    ids = (decision_id(steady.posts_topic, post.id, post.text).hex() for post in rows.posts)
    verdicts = moderator.verdicts(zip(ids, rows.labels, strict=True))
    messages["verdicts"] = [verdict.model_dump() for verdict in verdicts]
    steady.send(messages["verdicts"], steady.settings.topic("verdicts"))
    for name in TOPICS:
        killed.send(messages[name], killed.settings.topic(name))

    with steady.start("monitor"):
        expected = final_sums(steady)
    total = sum(map(len, messages.values()))
    first = killed.start("monitor", batch_size=5, wait=False)
    eventually(lambda: first.metric("upstander_monitor_messages_total") >= total / 2)
    first.kill()
    left = backlog(killed.settings)
    with killed.start("monitor"):
        found = final_sums(killed)

    title = f"Formspring, {len(rows.posts):,} posts"
    out.print(estimates_table(summarise(found)[ALL], moderator.truth(), title), soft_wrap=False)
    differing = sum(found.get(key) != expected.get(key) for key in found | expected)
    out.print(
        f"Killed with {left:,} of {total:,} messages left: {differing} of {len(expected)} bands' "
        "sums differ from those of the monitor that was not killed."
    )
    assert left and not differing


def load(platform: Platform) -> None:
    """Each round fills the whole week with more flags, of which 1% are audited and reviewed."""
    redis, monitor = open_redis(platform.settings), platform.start("monitor")
    process, empty = psutil.Process(monitor.pid), redis.info()["used_memory"]
    classes = ["insult", "threat", "identity_attack", "sexual_harassment", "profanity"]
    for done in range(ROUNDS):
        now, flags = time.time(), []
        for number in range(done * FLAGS, (done + 1) * FLAGS):
            age = 4_000 + 590_000 * (1 - number % FLAGS / FLAGS)
            flag = decision(str(number), 0.5 + number % 499 / 1000, at=now - age, chance=0.01)
            flag["id"], flag["audited"] = f"{number:032x}", number % 100 == 0
            flag |= {"source": "posts", "language": "en", "community": f"group-{number % 1_000}"}
            flag["scores"] = dict.fromkeys(classes, number % 47 / 100) | {"insult": flag["score"]}
            flags.append(flag | {"thresholds": dict.fromkeys(classes[:4], 0.5)})
        verdicts = [{"id": flag["id"], "classes": ["insult"]} for flag in flags if flag["audited"]]
        before = sum(process.cpu_times()[:2])
        platform.send(flags, platform.settings.topic("flags"))
        platform.send(verdicts, platform.settings.topic("verdicts"))
        eventually(lambda: time.sleep(1) or backlog(platform.settings) == 0, timeout=600)
        speed = FLAGS / (sum(process.cpu_times()[:2]) - before)
        started, ledger, held = time.process_time(), ledger_of(platform), (done + 1) * FLAGS
        summarise(ledger.totals(ledger.window()))
        out.print(
            f"{held:,} flags: {speed:,.0f} a CPU-second, {process.memory_info().rss / 1e6:.0f} MB "
            f"in the monitor, {(redis.info()['used_memory'] - empty) / held:.0f} bytes each in "
            f"Redis, {(time.process_time() - started) * 1000:.0f} ms to refresh the estimates"
        )
    started = time.process_time()
    communities = estimates_by(platform.settings, "community")
    out.print(f"{time.process_time() - started:.1f} s to estimate {len(communities):,} communities")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", action="store_true", help="Send half a million flags instead.")
    wants_load = parser.parse_args().load
    with real_services() as addresses:
        if wants_load:
            # A Redis of its own, so that all of its memory is this ledger's.
            with run_redis() as redis, fresh_platform(addresses | {"redis": redis.url}) as platform:
                load(platform)
        else:
            with fresh_platform(addresses) as steady, fresh_platform(addresses) as killed:
                formspring(steady, killed)


if __name__ == "__main__":
    main()
