from kafka import TopicPartition

from upstander.streamer import cluster


def test_no_partition_is_left_out_of_offsets_because_its_leader_is_not_yet_known(platform):
    """A shared consumer drops what it knew of a topic once it has been assigned another."""
    flags, audits = (platform.settings.topic(name) for name in ("flags", "audits"))
    platform.send([b"one"], flags)
    with cluster.reader(platform.settings) as consumer:
        assert consumer.partitions_for_topic(flags)
        del consumer._cluster._partitions[flags]
        found = consumer.offsets_for_times(
            {TopicPartition(topic, 0): 0 for topic in (flags, audits)}
        )
    assert found[TopicPartition(flags, 0)].offset == 0
