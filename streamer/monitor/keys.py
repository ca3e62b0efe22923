"""Where the ledger is in Redis, and for how long.

Under `PREFIX:ledger:1:`, and all with an expiry:

    offsets, rebuild, canary    the `Checkpoint`
    post:DIGEST                 a `PostHistory`
    decision:ID                 a `LedgerEntry`
    sums:WIDTH:START            a hash of the `BandSums` of the decisions made in that bucket
    audits                      the audited decisions' ids, by time
    refused:REASON              the verdicts that settle nothing, by time

The last four are right only together, so after an eviction they start again as a new generation,
whose name comes before theirs. The first generation has no name.
"""

from typing import cast

from redis import Redis

from upstander.schemas.settings import Settings

GENERATION = "generation"  # a field of `offsets`, so that the two are never lost apart


def key_prefix(settings: Settings) -> str:
    return f"{settings.prefix}:ledger:1:"


def generation_prefix(redis: Redis, settings: Settings) -> str:
    name = cast(bytes | None, redis.hget(key_prefix(settings) + "offsets", GENERATION))
    return key_prefix(settings) + (f"{name.decode()}:" if name else "")


def horizon(settings: Settings) -> float:
    """The age in seconds at which a decision leaves the window."""
    return settings.settle_seconds + settings.window_seconds
