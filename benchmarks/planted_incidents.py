"""Are planted episodes found, and are incidents real? On synthetic weeks of real posts.

    python -m benchmarks.planted_incidents [FIRST_SEED]

The abusive texts are Formspring's, and the harmless ones TweetEval's or Formspring's. The starter,
which trained on neither, flags them. Who wrote to whom, and when, is made up. The default limits
were chosen on seeds from 0 and one half of the texts; the figures are from seeds from 100 and the
other half.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from benchmarks.corpus_incidents import find
from benchmarks.measuring_sets import labelled_set, ordinary_tweets
from harness.decisions import OneClassBatch
from harness.posts import posts_of
from starter import CORPORA
from upstander.measuring.audits import DecidedBatch
from upstander.registry.loading import load_model
from upstander.schemas.messages import Incident, IncidentKind
from upstander.schemas.post import Post
from upstander.schemas.settings import DAY, HOUR, Settings

STREAMS, DAYS, USERS = 20, 14, 5_000
START = 1_777_593_600
# For each kind: the fewest and most abusive posts, and the shortest and longest span.
EPISODES: dict[IncidentKind, tuple[int, int, float, float]] = {
    "repeated_harassment": (3, 20, HOUR, 10 * DAY),
    "pile_on": (5, 50, HOUR / 6, DAY),
    "anonymous_burst": (3, 20, HOUR / 6, 2 * DAY),
    "flooding": (10, 80, 20, 300),
}


@dataclass(frozen=True)
class Episode:
    kind: IncidentKind
    post_ids: frozenset[str]

    def is_in(self, incident: Incident) -> bool:
        return len(self.post_ids.intersection(incident.post_ids)) >= 2


class PlantedStream:
    def __init__(self, seed: int, abusive: list[str], harmless: list[str]) -> None:
        self._draw, self._pools = random.Random(seed), {True: abusive, False: harmless}
        self.posts: list[Post] = []
        self.abusive: set[str] = set()
        self.episodes = [self._plant(kind) for kind in EPISODES for _ in range(10)]
        self._ordinary_traffic()
        self._decoys()

    def _post(self, at: float, abusive: bool, author: str | None, target=None, thread=None) -> str:
        name, text = str(len(self.posts)), self._draw.choice(self._pools[abusive])
        when = datetime.fromtimestamp(START + at, UTC)
        self.posts.append(
            Post(id=name, text=text, author=author, target=target, thread=thread, created_at=when)
        )
        if abusive:
            self.abusive.add(name)
        return name

    def _user(self) -> str:
        return f"u{self._draw.randrange(USERS)}"

    def _times(self, count: int, shortest: float, longest: float) -> Iterator[float]:
        span = math.exp(self._draw.uniform(math.log(shortest), math.log(longest)))
        start = self._draw.uniform(0, DAYS * DAY - span)
        return (start + self._draw.uniform(0, span) for _ in range(count))

    def _plant(self, kind: IncidentKind) -> Episode:
        fewest, most, shortest, longest = EPISODES[kind]
        bully, victim = self._user(), self._user()
        author = {"pile_on": self._user, "anonymous_burst": lambda: None}.get(kind, lambda: bully)
        times = self._times(self._draw.randint(fewest, most), shortest, longest)
        return Episode(
            kind, frozenset(self._post(at, kind != "flooding", author(), victim) for at in times)
        )

    def _ordinary_traffic(self) -> None:
        """Mostly between friends; a tenth has no author, and one post in fifty is rude."""
        for _ in range(50_000):
            author = self._draw.randrange(USERS)
            friend = f"u{(author + self._draw.randint(1, 5)) % USERS}"
            target = friend if self._draw.random() < 0.8 else self._user()
            signed = f"u{author}" if self._draw.random() < 0.9 else None
            self._post(
                self._draw.uniform(0, DAYS * DAY), self._draw.random() < 0.02, signed, target
            )

    def _decoys(self) -> None:
        for thread in range(10):  # busy and friendly
            members = [self._user() for _ in range(self._draw.randint(20, 100))]
            for at in self._times(self._draw.randint(100, 500), HOUR, 8 * HOUR):
                self._post(at, False, self._draw.choice(members), thread=f"t{thread}")
        for day in range(DAYS):  # a popular account, whose evenings are busiest
            for _ in range(700):
                at = day * DAY + self._draw.triangular(0, DAY, 20 * HOUR)
                self._post(at, self._draw.random() < 0.03, self._user(), "celebrity")
        for _ in range(10):  # banter: friends who take turns, and are rude a third of the time
            pair = [self._user(), self._user()]
            for turn, at in enumerate(
                sorted(self._times(self._draw.randint(10, 40), HOUR / 6, DAY))
            ):
                self._post(at, self._draw.random() < 1 / 3, pair[turn % 2], pair[1 - turn % 2])


def count_by_kind(stream: PlantedStream, judged: DecidedBatch, flags: int) -> Counter[str]:
    incidents = find(stream.posts, judged)
    counts = Counter(posts=len(stream.posts), flags=flags)
    for episode in stream.episodes:
        found = any(
            incident.kind == episode.kind and episode.is_in(incident) for incident in incidents
        )
        counts.update({f"planted {episode.kind}": 1, f"found {episode.kind}": found})
    for incident in incidents:
        real = any(episode.is_in(incident) for episode in stream.episodes)
        counts.update({f"opened {incident.kind}": 1, f"real {incident.kind}": real})
        counts.update(mutual=incident.mutual, real_mutual=incident.mutual and real)
    return counts


def report(title: str, counts: Counter[str]) -> None:
    def total(what: str, kinds: Collection[str] = EPISODES) -> int:
        return sum(counts[f"{what} {kind}"] for kind in kinds)

    print(f"\n{title}\n\n| kind | episodes | found | incidents | real |\n|---|---|---|---|---|")
    for name, kinds in {**{kind: [kind] for kind in EPISODES}, "all": EPISODES}.items():
        planted, opened = total("planted", kinds), total("opened", kinds)
        found, real = total("found", kinds) / planted, total("real", kinds) / opened
        print(f"| {name} | {planted} | {found:.1%} | {opened} | {real:.1%} |")
    one_sided = (total("real") - counts["real_mutual"]) / (total("opened") - counts["mutual"])
    print(
        f"\n{counts['mutual']} incidents are marked mutual; of the rest, {one_sided:.1%} are real. "
        f"{counts['posts']:,} posts gave {counts['flags']:,} flags "
        f"and {total('opened'):,} incidents."
    )


def formspring(half: str) -> tuple[list[str], list[str]]:
    """Abusive by two of three raters, and harmless by all three. The rest is neither."""
    posts = labelled_set("formspring", half)
    answers = pd.read_csv(CORPORA / "formspring/formspring_data.csv", sep="\t")
    doubted = (answers[["ans1", "ans2", "ans3"]] == "Yes").any(axis=1)[posts.index]
    return list(posts.text[posts.abusive]), list(posts.text[~doubted])


def main() -> None:
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    half, starter = "report" if first >= 100 else "develop", load_model(Settings(), "starter")
    abusive, questions = formspring(half)
    by_labels = Counter()
    for name, harmless in {
        "TweetEval": ordinary_tweets(half)["en"],
        "Formspring": questions,
    }.items():
        by_starter = Counter()
        for seed in range(first, first + STREAMS):
            stream = PlantedStream(seed, abusive, harmless)
            judged = starter.judge(stream.posts, evidence=False)
            by_starter.update(count_by_kind(stream, judged, int(judged.flagged.sum())))
            if harmless is questions:
                ratings = OneClassBatch.of([post.id in stream.abusive for post in stream.posts])
                by_labels.update(count_by_kind(stream, ratings, len(stream.abusive)))
        recall, false_alarm_rate = (
            starter.judge(posts_of(pool)).flagged.mean() for pool in (abusive, harmless)
        )
        errors = f"recall {recall:.1%}, false-alarm rate {false_alarm_rate:.1%}"
        report(f"The starter's flags, with harmless posts from {name} ({errors})", by_starter)
    report("The raters' labels as flags, to show the rules alone", by_labels)


if __name__ == "__main__":
    main()
