"""Does a worker's memory stay flat under many posts, new words and model swaps?

python -m benchmarks.memory [MODEL...]
"""

import random
import string
import sys
from collections.abc import Iterable, Iterator, Mapping

import psutil

from benchmarks.services import fresh_platform, sosnet_model, tweets
from harness.platform import eventually, real_services
from upstander.registry.loading import local_bundle
from upstander.registry.store import Registry

PASSES, TOKENS, SWAPS = 10, 1_000_000, 200
WARM_UP_TOKENS, WARM_UP_SWAPS = 100_000, 10


def new_words(count: int, seed: int) -> Iterator[dict[str, str]]:
    chooser, words = random.Random(seed), set()
    while len(words) < count:
        words.add("".join(chooser.choices(string.ascii_lowercase, k=9)))
    ordered = sorted(words)
    return ({"text": " ".join(ordered[at : at + 20])} for at in range(0, count, 20))


def growth(addresses: Mapping[str, str], model: str) -> float:
    posts = [{"text": post.text} for post in tweets()]
    with fresh_platform(addresses) as platform:
        registry, bundle = Registry.open(platform.settings), local_bundle(model)
        copies = [bundle.with_card(name=name) for name in ("one", "other")]
        for copy in copies:
            registry.publish(copy)
        registry.promote(copies[1].version)
        worker = platform.start("worker", session_timeout_seconds=30)

        def send(messages: Iterable[dict[str, str]]) -> None:
            platform.send(messages)
            platform.drain(timeout=7_200)

        def swap(times: int) -> None:
            for turn in range(times):
                registry.promote(version := copies[turn % 2].version)
                eventually(lambda: worker.metric("upstander_model_info", {"model": version}))
                platform.send(posts[turn * 100 : turn * 100 + 100])

        def megabytes(after: str) -> float:
            resident = psutil.Process(worker.pid).memory_info().rss / 2**20
            print(f"| {bundle.card.name} | {after} | {resident:.0f} |", flush=True)
            return resident

        swap(WARM_UP_SWAPS)
        send([*posts, *new_words(WARM_UP_TOKENS, seed=0)])
        warm = megabytes(
            f"warm-up: {WARM_UP_SWAPS} swaps, SOSNet once, {WARM_UP_TOKENS:,} new words"
        )
        send(posts * PASSES)
        sizes = [megabytes(f"SOSNet {PASSES} times")]
        send(new_words(TOKENS, seed=1))
        sizes.append(megabytes(f"{TOKENS:,} new words"))
        swap(SWAPS)
        sizes.append(megabytes(f"{SWAPS} swaps"))
    return max(sizes) / warm - 1


def main() -> None:
    print("| model | after | resident MB |\n|---|---|---|")
    with real_services() as addresses:
        models = sys.argv[1:] or ["starter-fast", str(sosnet_model("linear"))]
        worst = max(growth(addresses, model) for model in models)
    print(f"\nThe most growth after warm-up: {worst:+.1%}.")
    sys.exit(worst > 0.10)


if __name__ == "__main__":
    main()
