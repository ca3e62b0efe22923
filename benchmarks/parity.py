"""Is a model, published and served through real Kafka, the same as `upstander score --input`?

    python -m benchmarks.parity [MODEL FILE]

With no arguments: both SOSNet models on all of SOSNet.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.services import RECIPES, SOSNET, fresh_platform, sosnet_model
from harness.platform import real_services


def compare(addresses: Mapping[str, str], model: Path, file: Path) -> bool:
    with fresh_platform(addresses) as platform:

        def run(*arguments: object) -> str:
            done = platform.run(*arguments)
            return done.stdout if done.returncode == 0 else sys.exit(done.stderr)

        run("models", "promote", run("models", "publish", model).strip())
        worker = platform.start("worker")
        run("replay", file, "--live")
        platform.drain()
        flags = platform.read("flags")
        offline = [
            json.loads(line) for line in run("score", "--input", file, "--json").splitlines()
        ]

        def comparable(name: str, decision: dict[str, object]) -> str:
            return json.dumps([name, *(decision[key] for key in ("classes", "scores", "evidence"))])

        expected = [decision for decision in offline if decision["flagged"]]
        same = sorted(comparable(decision["id"], decision) for decision in expected) == sorted(
            comparable(flag["post_id"], flag) for flag in flags
        )
        counts = {
            "posts": len(offline),
            "flagged_posts": len(expected),
            "flags": sum(len(decision["classes"]) for decision in expected),
            "unreadable_posts": sum(decision["unreadable"] for decision in offline),
            "audits": len(platform.read("audits")),
            "dead_letters": 0,
        }
        adds_up = all(worker.metric(f"upstander_{name}_total") == n for name, n in counts.items())
    print(
        f"{model.name}: {len(offline):,} posts; {len(flags):,} flags live and {len(expected):,} "
        f"offline; same posts, scores and evidence: {same}; metrics add up: {adds_up}"
    )
    return same and adds_up


def main() -> None:
    given = [(Path(sys.argv[1]), Path(sys.argv[2]))] if len(sys.argv) > 1 else []
    with real_services() as addresses:
        pairs = given or [(sosnet_model(kind), SOSNET) for kind in RECIPES]
        results = [compare(addresses, model, file) for model, file in pairs]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
