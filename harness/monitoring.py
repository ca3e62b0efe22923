"""The monitor's state in Redis, fed and read without a monitor process."""

import time
from dataclasses import replace

from harness.messages import monitor_messages
from upstander.registry.redis_client import open_redis
from upstander.schemas.incident import Incident
from upstander.streamer.incidents.publisher import records_of_flags
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.incidents.transaction import IncidentTransaction
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.state.subjects import subject_key


def our_keys(settings):
    return list(open_redis(settings).scan_iter(f"{settings.prefix}:*", 10_000))


def all_that_redis_holds(settings):
    redis = open_redis(settings)
    readers = {
        b"string": redis.get,
        b"none": str,  # it has gone meanwhile
        b"hash": redis.hgetall,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1),
    }
    return str([(key, readers[redis.type(key)](key)) for key in our_keys(settings)])


def stored_states(store):
    """Every subject's, read from Redis and not from the store's memory."""
    store = replace(store)
    while True:
        keys = {
            subject_key(one) for part in store.subjects.every_field(store.redis) for one in part
        }
        reading = IncidentTransaction(store)
        states = reading.subjects.load(keys)
        if reading.commit():
            return list(states.values())


def open_incidents(store):
    found = (one for state in stored_states(store) for one in state.all_incidents())
    return [one for one in found if one.status == "open"]


class MonitorState:
    """A ledger and its incidents, fed in the monitor's order."""

    def __init__(self, settings, clock=time.time):
        self.settings, redis = settings, open_redis(settings)
        self.ledger = Ledger(redis, settings, clock)
        self.store = IncidentStore.of_flags(redis, settings)

    def take(self, **kinds):
        self.take_decoded(monitor_messages(self.settings, **kinds))

    def take_decoded(self, messages):
        aimed = records_of_flags(messages.flags, self.settings)
        self.store.settle(list(self.ledger.record(messages, aimed)))
        self.store.add(aimed)

    def send(self):
        """The incident messages that are due."""
        self.store.send_delayed()
        if outgoing := self.store.outgoing():
            self.store.confirm(outgoing)
        return list(map(Incident.model_validate_json, outgoing.values()))
