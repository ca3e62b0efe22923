import asyncio

from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from upstander.streamer import cluster
from upstander.streamer.batches import OutgoingMessage
from upstander.streamer.transport import producer


@given(st.binary(min_size=1), st.integers(1, 64))
def test_keys_go_where_other_clients_put_them(key, count):
    partitions = list(range(count))
    assert producer.partition_of(key, count) == DefaultPartitioner()(key, partitions, partitions)


def test_a_record_that_the_broker_calls_invalid_is_refused_alone(platform, monkeypatch):
    topic = platform.settings.topic("flags")
    platform.configure(topic, cleanup_policy="compact")  # which takes no record without a key
    monkeypatch.setattr(producer, "partition_of", lambda key, count: 0)
    outputs = [
        OutgoingMessage(topic, None if n == 6 else b"key %d" % n, b"%d" % n) for n in range(20)
    ]

    async def deliver():
        async with producer.RetryingProducer(platform.settings) as sender:
            return await sender.deliver(outputs)

    assert asyncio.run(deliver()) == [outputs[6]]
    delivered = [int(record.value) for record in cluster.read_topics(platform.settings, [topic])]
    assert delivered == [n for n in range(20) if n != 6]
