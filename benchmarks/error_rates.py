"""Do the live intervals cover the truth, and does a false-alarm target hold? By simulation."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from rich.table import Table
from scipy.special import expit, logit
from scipy.stats import norm

from benchmarks.simulated_streams import SimulatedPlatform, stream
from upstander.measuring.bands import BandSums
from upstander.measuring.estimates import estimate
from upstander.measuring.thresholds import Target, choose_thresholds
from upstander.terminal import out

FIGURES = ("false_alarm_rate", "recall", "precision")
STREAMS_EACH = 100


@dataclass(frozen=True)
class Coverage:
    covered: float  # a stream with no estimate counts as not covered
    worst_platform: float
    width_to_spread: float
    width: float
    error: float
    naive_error: float


def coverage(
    platforms: list[SimulatedPlatform], first_seed: int = 0
) -> tuple[dict[str, Coverage], BandSums]:
    """Each figure's coverage, and the median stream's counts.

    The spread is the central 95% of the estimate's errors over one platform's streams, and each
    interval's width is set against its own platform's spread.
    """
    rows = np.full((len(FIGURES), 5, len(platforms), STREAMS_EACH), np.nan)
    counts = []
    for at, week in np.ndindex(len(platforms), STREAMS_EACH):
        seen = stream(platforms[at], first_seed + at * STREAMS_EACH + week)
        counts.append(BandSums.total(seen.bands.values()))
        intervals = estimate(seen.bands)
        for row, figure in zip(rows, FIGURES, strict=True):
            if found := intervals.get(figure):
                truth, naive = getattr(seen.truth, figure), getattr(seen.naive, figure)
                row[:, at, week] = truth, naive, found.estimate, found.low, found.high
    results = {}
    for figure, (truth, naive, point, low, high) in zip(FIGURES, rows, strict=True):
        covered = (low <= truth) & (truth <= high)
        spread = np.ptp(np.nanquantile(point - truth, [0.025, 0.975], axis=1), axis=0)
        results[figure] = Coverage(
            covered.mean(),
            covered.mean(axis=1).min(),
            np.nanmedian((high - low) / spread[:, None]),
            np.nanmedian(high - low),
            np.nanmedian(abs(point - truth)),
            np.nanmedian(abs(naive - truth)),
        )
    return results, BandSums(*np.median(counts, axis=0).astype(int))


def target_exceeded(harmless: int, classes: int, overall: bool, samples: int) -> float:
    """The share of fresh samples whose threshold has a true false-alarm rate above 1%."""
    names = [f"class {number}" for number in range(classes)]
    target = Target("false_alarm_rate", 0.01, overall)
    exceeded = 0
    for seed in range(samples):
        random = np.random.default_rng([seed, harmless, classes])
        truth = np.zeros((harmless + 100, classes), dtype=bool)
        truth[np.arange(100), random.integers(classes, size=100)] = True
        scores = expit(random.standard_normal(truth.shape) + 2.5 * truth)
        thresholds = choose_thresholds(target, names, scores, truth).thresholds
        exceeded += 1 - np.prod(norm.cdf(logit(list(thresholds.values())))) > 0.01
    return exceeded / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=1_000)
    options = parser.parse_args()

    def platforms(audit_rate: float, **habits: float) -> list[SimulatedPlatform]:
        seeds = range(options.seed, options.seed + options.streams // STREAMS_EACH)
        return [
            replace(SimulatedPlatform.draw(seed, 100_000, audit_rate), **habits) for seed in seeds
        ]

    scenarios = {
        "top down": platforms(0.01),
        "top down, fewer audits": platforms(0.003),
        "top down, more audits": platforms(0.03),
        "only confirmed flags reported": platforms(0.01, confirm_only=True),
        "30% of audits unanswered": platforms(0.01, audits_answered=0.7),
    }
    for name, drawn in scenarios.items():
        results, counts = coverage(drawn, options.seed * options.streams)
        table = Table(
            *("figure", "covered", "worst platform", "width / spread", "width", "error", "naive"),
            title=f"{name}: {counts.reviewed_audits:,} verdicts on audits and "
            f"{counts.reviewed - counts.reviewed_audits:,} on other flags, in the median stream",
        )
        for figure, found in results.items():
            table.add_row(
                figure,
                f"{found.covered:.1%}",
                f"{found.worst_platform:.0%}",
                f"{found.width_to_spread:.2f}",
                *(f"{share:.2%}" for share in (found.width, found.error, found.naive_error)),
            )
        out.print(table)

    table = Table("harmless posts", "classes", "exceeded", title="A 1% false-alarm target")
    for harmless, classes in ((299, 1), (1_000, 1), (5_000, 1), (299, 4), (5_000, 4)):
        share = target_exceeded(harmless, classes, classes > 1, options.streams)
        table.add_row(f"{harmless:,}", str(classes), f"{share:.1%}")
    out.print(table)


if __name__ == "__main__":
    main()
