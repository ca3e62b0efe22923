"""What audits cost the worker, on real Kafka.

Two workers, with audits off and at the default rate, take the same posts at the same time, so a
busy machine slows both alike.
"""

from statistics import median

import psutil

from benchmarks.measuring_sets import labelled_set, ordinary_tweets
from benchmarks.services import fresh_platform
from harness.platform import eventually, real_services
from upstander.terminal import out

POSTS, ROUNDS = 100_000, 15


def english_texts(half):
    return [*ordinary_tweets(half)["en"], *labelled_set("formspring", half).text]


def cpu_seconds(worker):
    return sum(psutil.Process(worker.pid).cpu_times()[:2])


def speeds_side_by_side(platform, workers, posts, rounds):
    """Each worker's posts a CPU-second, in each round after one to warm up."""
    speeds = []
    for done in range(rounds + 1):
        # They are paused while the posts are sent, so that every batch is full.
        for worker in workers:
            worker.pause()
        platform.send(posts)
        before = {worker.pid: cpu_seconds(worker) for worker in workers}
        for worker in workers:
            worker.resume()
        for worker in workers:
            total = (done + 1) * len(posts)
            eventually(lambda worker=worker, n=total: worker.metric("upstander_posts_total") >= n)
        speeds.append(
            [len(posts) / (cpu_seconds(worker) - before[worker.pid]) for worker in workers]
        )
    return speeds[1:]


def print_cost(what, speeds) -> None:
    costs = sorted(1 - on / off for off, on in speeds)
    spread = f"{costs[0]:.1%} to {costs[-1]:.1%}"
    out.print(f"{what} {median(costs):.1%} in the median of {len(costs)} rounds ({spread}).")


def on_two_platforms(measure) -> None:
    with real_services() as where, fresh_platform(where) as off, fresh_platform(where) as on:
        measure(off, on)


def measure(off, on) -> None:
    texts = english_texts("report")
    posts = [{"id": f"p{n}", "text": texts[n % len(texts)], "author": "u"} for n in range(POSTS)]
    shared = {"post_topics": off.settings.post_topics, "session_timeout_seconds": 120}
    workers = [
        off.start("worker", "--model", "starter-fast", audit_rate=0, **shared),
        on.start("worker", "--model", "starter-fast", **shared),
    ]
    speeds = speeds_side_by_side(off, workers, posts, ROUNDS)
    without, with_audits = map(median, zip(*speeds, strict=True))
    total = workers[1].metric("upstander_posts_total")
    flagged, audited = (
        workers[1].metric(f"upstander_{name}_total") / total for name in ("flagged_posts", "audits")
    )
    out.print(f"{flagged:.1%} of posts are flagged, and {audited:.2%} audited.")
    out.print(f"Posts a CPU-second: {without:,.0f} without audits, {with_audits:,.0f} with them.")
    print_cost("Audits cost", speeds)


if __name__ == "__main__":
    on_two_platforms(measure)
