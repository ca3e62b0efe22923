"""Do the intervals cover the truth under a policy, overall and by group? By simulation.

The scores are made up. The policy, the decision, the draw for audit and the estimates are real.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
from rich.table import Table
from scipy.stats import norm

from benchmarks.simulated_streams import SimulatedPlatform
from harness.posts import posts_of
from upstander.measuring.audits import audit_chances
from upstander.measuring.bands import CaseRecord, DecisionRecord
from upstander.measuring.estimates import NO_GROUP, Interval, summarise_groups
from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import ALL
from upstander.measuring.verdicts import VerdictRecord
from upstander.schemas.decision import Flag
from upstander.schemas.policy import Policy
from upstander.scoring.deciding import decide
from upstander.scoring.policy.applied import AppliedPolicy
from upstander.scoring.results import Judgement
from upstander.terminal import out

FIGURES = ("false_alarm_rate", "recall", "precision")
COMMUNITIES = {"general": 0.6, "strict": 0.2, "insults off": 0.17, "small": 0.03}
# Each language's share of the posts, and how much of the model's skill it keeps.
LANGUAGES = {"en": (0.7, 1.0), "es": (0.22, 0.8), "tr": (0.08, 0.5)}
BLOCKED_IF_ABUSIVE, BLOCKED_IF_HARMLESS = 0.1, 0.003
_CLASSES, _NOW = ("insult",), datetime.now(UTC)


def judge(platform: SimulatedPlatform, scores, blocked, communities) -> Judgement:
    usual, strict = platform.score(norm.isf(platform.false_alarm_rate * np.array([1, 4]))).tolist()
    sections = {"strict": {"insult": strict}, "insults off": {"insult": None}}
    policy = Policy(
        block=["zorblax"], communities={name: {"thresholds": sections[name]} for name in sections}
    )
    texts, thresholds = np.where(blocked, "zorblax", "").tolist(), {"insult": usual}
    posts = posts_of(texts, None, communities)
    _, findings = AppliedPolicy(policy, _CLASSES, thresholds).apply(posts)
    never = np.zeros(len(texts), dtype=bool)
    return Judgement(
        model="simulated",
        classes=_CLASSES,
        thresholds=thresholds,
        score=scores,
        scores=scores[:, None],
        over=decide(scores[:, None], _CLASSES, findings.thresholds),
        unreadable=never,
        words=0,
        unknown_words=0,
        evidence=np.zeros((0, 4), dtype=np.int64),
        second_stage=never,
        texts=texts,
        identified=np.full(len(texts), ""),
        findings=findings,
    )


def week(
    platform: SimulatedPlatform, seed: int
) -> Iterator[tuple[str, ConfusionMatrix, dict[str, Interval]]]:
    """The truth and the estimates for all of a week's posts, and for each group of them."""
    random, posts = np.random.default_rng([seed, 2]), platform.posts
    shares, skills = np.array(list(LANGUAGES.values())).T
    spoken = random.choice(len(shares), posts, p=shares)
    groups = {
        "language": np.array(list(LANGUAGES))[spoken],
        "community": random.choice(list(COMMUNITIES), posts, p=list(COMMUNITIES.values())),
    }
    abusive = random.random(posts) < platform.prevalence
    signal = random.standard_normal(posts) + platform.separation * skills[spoken] * abusive
    blocked = random.random(posts) < np.where(abusive, BLOCKED_IF_ABUSIVE, BLOCKED_IF_HARMLESS)
    judged = judge(platform, platform.score(signal), blocked, groups["community"].tolist())

    flagged, chance = judged.flagged, audit_chances(platform.audit_rate, judged)
    audited = random.random(posts) < chance
    urgency = judged.score + blocked
    reviewed = audited | (flagged & (urgency >= np.quantile(urgency[flagged], 1 - platform.reach)))
    rows, entries = np.flatnonzero(flagged | audited).tolist(), []
    for row, prediction in zip(rows, judged.predictions(rows), strict=True):
        message = Flag(
            **prediction,
            **{by: names.item(row) for by, names in groups.items()},
            id="",
            post_id="",
            decided_at=_NOW,
            created_at=_NOW,
            chance=chance.item(row),
            audited=audited.item(row),
        )
        verdict = VerdictRecord(0, 0, 0, _CLASSES * abusive.item(row)) if reviewed[row] else None
        entries.append(CaseRecord(DecisionRecord.of(message), verdict))

    together = (
        entry._replace(decision=entry.decision._replace(language=None)) for entry in entries
    )
    whole = summarise_groups(together, "language")[NO_GROUP]
    yield ALL, ConfusionMatrix.of(abusive, flagged), whole.estimates[ALL]
    for by, names in groups.items():
        for name, summary in summarise_groups(entries, by).items():
            truth = ConfusionMatrix.of(abusive[names == name], flagged[names == name])
            yield name, truth, summary.estimates[ALL]


def covered(weeks: int, posts: int, audit_rate: float, seed: int) -> dict[tuple[str, str], list]:
    """By group and figure: whether each interval that was given held the truth."""
    found = defaultdict(list)
    for number in range(seed, seed + weeks):
        platform = SimulatedPlatform.draw(number, posts, audit_rate)
        for group, truth, intervals in week(platform, number):
            for figure in intervals.keys() & FIGURES:
                low, high = intervals[figure].low - 1e-9, intervals[figure].high + 1e-9
                found[group, figure].append(low <= getattr(truth, figure) <= high)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=400)
    parser.add_argument("--seed", type=int, default=5_000)
    options = parser.parse_args()
    found = covered(options.weeks, 50_000, 0.03, options.seed)
    table = Table("group", *FIGURES, title="Truth covered (of the weeks that have an estimate)")
    for group in (ALL, *COMMUNITIES, *LANGUAGES):
        each = (found[group, figure] for figure in FIGURES)
        table.add_row(
            group,
            *(f"{np.mean(covered):.1%} ({len(covered)})" if covered else "" for covered in each),
        )
    out.print(table)


if __name__ == "__main__":
    main()
