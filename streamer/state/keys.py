"""Where the state is in Redis, and for how long. The number in a key is its format's version.

Under `PREFIX:ledger:`, with no person's name:

    1:offsets, 1:rebuild, 1:canary    the `Checkpoint`
    2:posts                           a `Table` of each post's `PostHistory`
    2:decisions                       a `Table` of each decision's `LedgerEntry`
    1:sums:WIDTH:START                a hash of the `BandSums` of the decisions made in that bucket
    1:audits                          the audited decisions' keys, by time
    1:refused:REASON                  the verdicts that settle nothing, by time

The last four are right only together, so after an eviction they start again as a new generation,
whose name follows the version. The first generation has no name.

Under `PREFIX:incidents:`, where RULES is `flags` or `flooding`:

    2:RULES:subjects    a `Table` of each subject's `SubjectState`
    2:RULES:delayed     busy subjects' incidents that have changed, by when they are to be sent
    2:RULES:lock        held for a moment, while processes get in each other's way
    1:RULES:outgoing    changed incidents that Kafka has not yet confirmed
    2:forgotten         when each person was forgotten, by digest. Only this never expires
"""

from typing import cast

from redis import Redis

from upstander.schemas.settings import Settings

GENERATION = "generation"  # a field of `offsets`, so that the two are never lost apart


def ledger_prefix(settings: Settings, version: int = 1, generation: str = "") -> str:
    return f"{settings.prefix}:ledger:{version}:{generation}"


def incidents_prefix(settings: Settings, version: int) -> str:
    return f"{settings.prefix}:incidents:{version}:"


def current_generation(redis: Redis, settings: Settings) -> str:
    name = cast(bytes | None, redis.hget(ledger_prefix(settings) + "offsets", GENERATION))
    return f"{name.decode()}:" if name else ""


def horizon(settings: Settings) -> float:
    """The age in seconds at which a decision leaves the window."""
    return settings.settle_seconds + settings.window_seconds
