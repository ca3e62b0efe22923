"""The whole worker on trained models, beside a textbook Faust worker. See `consumers`."""

import random

from benchmarks.consumers import ConsumerSetup, compare_speeds, ours
from benchmarks.latency import print_latencies
from benchmarks.services import sosnet_model, tweets
from harness.platform import real_services


def main() -> None:
    posts = [{"id": post.id, "text": post.text} for post in tweets()]
    random.Random(0).shuffle(posts)
    linear, mlp = sosnet_model("linear"), sosnet_model("MLP")
    with real_services() as addresses:
        print(f"## SOSNet's {len(posts):,} tweets")
        speeds = compare_speeds(
            addresses,
            {
                "our worker, linear": ours(linear),
                "textbook Faust, its features": ConsumerSetup(["textbook", linear], rival=True),
                "our worker, MLP": ours(mlp),
                "textbook Faust, the MLP's features": ConsumerSetup(["textbook", mlp], rival=True),
                "raw confluent-kafka, no scoring": ConsumerSetup(["raw"], rival=True),
            },
            posts,
        )
        by_linear, its_rival, by_mlp, mlps_rival, _ = speeds.values()
        print(
            f"\nOurs to textbook: {by_linear / its_rival:.1f} and {by_mlp / mlps_rival:.1f} times."
        )
        print_latencies(addresses, {"linear": ours(linear), "MLP": ours(mlp)}, posts)


if __name__ == "__main__":
    main()
