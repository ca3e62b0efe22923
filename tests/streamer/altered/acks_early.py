"""A worker with the fault that the suite exists to catch: it acknowledges before it delivers."""

from upstander.cli import main
from upstander.streamer.transport.consumer import BatchSchema


def acknowledge_first(self, app, message, **_):
    message.value.acknowledge()
    return message.value


BatchSchema.loads_value = acknowledge_first
main()
