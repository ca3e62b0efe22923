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


def measure(off, on) -> None:
    texts = [*ordinary_tweets("report")["en"], *labelled_set("formspring", "report").text]
    posts = [{"id": f"p{n}", "text": texts[n % len(texts)], "author": "u"} for n in range(POSTS)]
    shared = {"post_topics": off.settings.post_topics, "session_timeout_seconds": 120}
    workers = [
        off.start("worker", "--model", "starter-fast", audit_rate=0, **shared),
        on.start("worker", "--model", "starter-fast", **shared),
    ]

    def spent() -> list[float]:
        return [sum(psutil.Process(one.pid).cpu_times()[:2]) for one in workers]

    speeds = []
    for done in range(ROUNDS + 1):
        # They are paused while the posts are sent, so that every batch is full.
        for worker in workers:
            worker.pause()
        off.send(posts)
        before = spent()
        for worker in workers:
            worker.resume()
        for worker in workers:
            total = (done + 1) * POSTS
            eventually(lambda one=worker, n=total: one.metric("upstander_posts_total") >= n)
        speeds.append([POSTS / (now - then) for now, then in zip(spent(), before, strict=True)])
    del speeds[0]  # the warm-up

    costs = sorted(1 - with_audits / without for without, with_audits in speeds)
    without, with_audits = map(median, zip(*speeds, strict=True))
    flagged, audited = (
        workers[1].metric(f"upstander_{name}_total") / total for name in ("flagged_posts", "audits")
    )
    out.print(f"{flagged:.1%} of posts are flagged, and {audited:.2%} audited.")
    out.print(f"Posts a CPU-second: {without:,.0f} without audits, {with_audits:,.0f} with them.")
    out.print(
        f"Audits cost {median(costs):.1%} in the median of {ROUNDS} rounds "
        f"({costs[0]:.1%} to {costs[-1]:.1%})."
    )


def main() -> None:
    with real_services() as where, fresh_platform(where) as off, fresh_platform(where) as on:
        measure(off, on)


if __name__ == "__main__":
    main()
