"""A Redis that is short of memory may evict any key that has an expiry, as all of ours have.

It says only how many keys it has evicted, and not which, so any eviction counts as a loss.
"""

from typing import Any

from redis import Redis, ResponseError

ADVICE = "set its maxmemory-policy to noeviction, and give it enough memory"


def evicted_keys(redis: Redis) -> int:
    """Since the server started. One that won't say is taken to evict none; `doctor` tells of it."""
    return int(_info(redis, "stats").get("evicted_keys", 0))


def eviction_risk(redis: Redis) -> str | None:
    """For `doctor`: why this Redis might lose the monitor's state, or None if it will not.

    This asks INFO, because managed services turn CONFIG off.
    """
    memory = _info(redis, "memory")
    if (policy := memory.get("maxmemory_policy")) is None:
        return "Redis won't say whether it evicts keys; allow our user the INFO command."
    if policy == "noeviction" or memory.get("maxmemory") == 0:
        return None
    return f"When full, Redis evicts keys ({policy}), which takes the ledger down; {ADVICE}."


def _info(redis: Redis, section: str) -> dict[str, Any]:
    try:
        return redis.info(section)
    except ResponseError:
        return {}
