"""Restoring what a release stored, from the dumps in tests/formats."""

import json
from base64 import b64decode

from upstander.registry.redis_client import open_redis


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def as_bytes(value):
    """Decode a key or a value from a dump, which has text as it is and all else in base 64."""
    if isinstance(value, dict):
        return b64decode(value["base64"])
    return None if value is None else value.encode()


def restore_redis(settings, path):
    redis = open_redis(settings)
    for entry in read_lines(path):
        key, value = f"{settings.prefix}:{entry['key']}", entry["value"]
        if entry["type"] == "string":
            redis.set(key, as_bytes(value))
        elif entry["type"] == "list":
            redis.rpush(key, *map(as_bytes, value))
        elif entry["type"] == "zset":
            redis.zadd(key, {as_bytes(member): score for member, score in value})
        else:
            redis.hset(key, mapping={as_bytes(name): as_bytes(held) for name, held in value})
