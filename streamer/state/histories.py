"""Each post's history in Redis.

It lasts as long as an incident's flags, so that a late verdict can still name one by its post.
Post ids can contain users' names, so the field is the id's `short_digest`.
"""

from msgspec import msgpack

from upstander.measuring.incidents.records import FLAG_RETENTION
from upstander.measuring.settling import PostHistory
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.keys import horizon, ledger_prefix
from upstander.streamer.state.tables import LONG_PERIOD, Table, Values

_ENCODER, _DECODER = msgpack.Encoder(), msgpack.Decoder(PostHistory)


def history_table(settings: Settings) -> Table:
    seconds = max(FLAG_RETENTION.seconds, int(horizon(settings)))
    return Table(ledger_prefix(settings, 2) + "posts", seconds, LONG_PERIOD)


class Histories(Values[PostHistory]):
    def __init__(self, transaction: Transaction, settings: Settings) -> None:
        self._table = history_table(settings)
        super().__init__(transaction, [self._table], PostHistory())

    def decode(self, value: bytes) -> PostHistory:
        return _DECODER.decode(value)

    def save(self) -> None:
        changed = self.changed()
        self.write(self._table, {name: _ENCODER.encode(one) for name, one in changed.items()})
