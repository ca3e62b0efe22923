"""Each post's history in Redis. The ledger writes it, and incidents read it too.

It lasts as long as an incident's flags, so that a late verdict can still name one by its post.
"""

from hashlib import sha256

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.incidents.records import FLAG_RETENTION
from upstander.measuring.settling import PostHistory
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import JsonValues

_HISTORY = TypeAdapter(PostHistory)


def history_prefix(settings: Settings) -> str:
    return f"{settings.prefix}:ledger:1:post:"


def history_seconds(settings: Settings) -> int:
    return max(FLAG_RETENTION.seconds, int(settings.settle_seconds + settings.window_seconds))


def history_name(post_id: str) -> str:
    """Post ids are hashed, because they can contain users' names."""
    return sha256(post_id.encode()).hexdigest()[:24]


def post_histories(redis: Redis, settings: Settings) -> JsonValues[PostHistory]:
    prefix, seconds = history_prefix(settings), history_seconds(settings)
    return JsonValues(redis, prefix, _HISTORY, PostHistory(), seconds)
