"""The store on real Kafka."""

import json
from contextlib import ExitStack
from datetime import date

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import update

from harness.messages import decision, traffic
from harness.monitoring import MonitorState, open_incidents
from harness.platform import eventually
from upstander.cases import offsets, queue, tables
from upstander.cases.backlog import backlog
from upstander.cases.ingest import ingest_records
from upstander.cases.model import Reviewer
from upstander.cases.search import Query, search
from upstander.cases.store import open_database
from upstander.cases.totals import complete_since, totals
from upstander.schemas.errors import UpstanderError
from upstander.streamer import cluster
from upstander.streamer.monitor.app import monitored_topics
from upstander.streamer.processes import free_port
from upstander.streamer.store.background import following
from upstander.streamer.store.ingest import caught_up, open_ingest
from upstander.streamer.store.verdict_topic import open_verdicts

ANN, ALWAYS = Reviewer("ann"), (date.min, date.max)


def totals_of_kafka(settings):
    with caught_up(settings.model_copy(update={"database": None})) as temporary:
        return totals(temporary, *ALWAYS)


def listed(database):
    return sorted(case.post_id for case in search(database, Query()).cases)


@pytest.fixture
def stored(platform, tmp_path):
    with open_database(platform.changed(database=f"sqlite:///{tmp_path}/cases.sqlite")) as database:
        yield database


def test_two_consoles_count_each_message_once_through_an_outage(platform, postgres):
    made = traffic(1_000)
    settings = platform.changed(database=postgres.url(postgres.new_database()))
    with ExitStack() as stack:
        databases = [stack.enter_context(open_database(settings)) for _ in range(2)]
        statuses = [stack.enter_context(following(database)) for database in databases]
        platform.send(made.flags, settings.topic("flags"))
        eventually(lambda: backlog(databases[0]).count)
        postgres.crash()
        made.send(platform)
        eventually(
            lambda: all("Can't use the database" in (status().problem or "") for status in statuses)
        )
        postgres.start()
        eventually(lambda: all(status().live for status in statuses))
        assert totals(databases[0], *ALWAYS) == totals_of_kafka(settings)


def test_a_batch_that_fails_moves_no_offset(platform, stored, monkeypatch):
    platform.send([decision("a"), decision("b")], platform.settings.topic("flags"))
    with open_ingest(stored) as ingest:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(offsets, "advance", lambda *_: 1 / 0)
            ingest.catch_up()
        assert listed(stored) == []
        ingest.catch_up()
    assert listed(stored) == ["a", "b"]


def test_progress_reaches_its_total_though_some_offsets_hold_no_message(platform, stored):
    """The monitor sends its incidents then, before it commits the offsets."""
    producer = platform.producer(**{"transactional.id": platform.settings.prefix})
    with open_ingest(stored) as ingest:
        producer.init_transactions(120)
        producer.begin_transaction()
        producer.produce(platform.settings.topic("flags"), json.dumps(decision("p")))
        producer.commit_transaction()
        eventually(lambda: sum(map(len, ingest.unread().values())) == 2)  # with the marker
        progress = []
        ingest.catch_up(progress=lambda *counts: progress.append(counts))
    assert (listed(stored), progress[-1]) == (["p"], (2, 2))


def test_undo_leaves_the_monitor_as_if_no_verdict_had_been_given(platform, stored, store):
    settings = platform.settings
    flags = [decision(str(n), author=f"u{n}", target="kim") for n in range(5)]
    platform.send(flags, settings.topic("flags"))
    elsewhere = MonitorState(store)

    def monitor():
        ingest_records(store, cluster.read_topics(settings, monitored_topics(settings)))
        elsewhere.take()
        return totals(store, *ALWAYS), [incident.posts for incident in open_incidents(store)]

    before = monitor()
    with open_ingest(stored) as ingest, open_verdicts(stored) as verdicts:
        ingest.catch_up()
        ids = verdicts.give_all(ANN, [flag["id"] for flag in flags], [])
        assert monitor() == (totals(stored, *ALWAYS), []) != before
        verdicts.undo(ANN, ids)
        assert monitor() == (totals(stored, *ALWAYS), [5]) == before


def test_with_kafka_down_no_verdict_is_confirmed(platform, stored, monkeypatch):
    platform.send([decision("p")], platform.settings.topic("flags"))
    with open_ingest(stored) as ingest:
        ingest.catch_up()
    monkeypatch.setattr(cluster, "_CONNECT_MS", 100)
    down = platform.changed(database=stored.settings.database, broker=f"127.0.0.1:{free_port()}")
    with (
        open_database(down) as cut_off,
        following(cut_off) as status,
        open_verdicts(cut_off) as verdicts,
    ):
        case = queue.next_case(cut_off, ANN)
        with pytest.raises(UpstanderError, match="Can't connect to Kafka"):
            verdicts.give(ANN, case.id, [])
        assert "Can't connect to Kafka" in eventually(lambda: status().problem)
    assert queue.next_case(stored, ANN) == case


def test_a_topic_that_is_made_again_is_read_from_its_start(platform, stored):
    topic, admin, names = platform.settings.topic("flags"), platform.admin(), []
    for count in (6, 6, 3):  # the same offsets as before, and then fewer
        admin.delete_topics([topic])[topic].result()
        eventually(lambda: topic not in admin.list_topics().topics)
        platform.create_topics()
        new = [f"{len(names)}-{n}" for n in range(count)]
        platform.send(map(decision, new), topic)
        names += new
        with caught_up(stored.settings):
            assert listed(stored) == sorted(names)


@pytest.mark.parametrize("dropped", [False, True])
def test_the_default_file_takes_no_cases_from_another_cluster(platform, monkeypatch, dropped):
    """With `dropped`, the other cluster has no message at the last offset that was read."""
    monkeypatch.setenv("XDG_DATA_HOME", str(platform.folder))
    topic, admin = platform.settings.topic("flags"), platform.admin()
    platform.send([decision("ours")], topic)
    with open_database(platform.settings) as database, caught_up(platform.settings):
        with database.writing() as connection:
            connection.execute(update(tables.store).values(brokers="production:9092"))
            connection.execute(update(tables.offsets).values(fingerprint="another message"))
        platform.send([decision("theirs")], topic)
        if dropped:
            for done in admin.delete_records([TopicPartition(topic, 0, 1)]).values():
                done.result()
        with pytest.raises(UpstanderError, match="production:9092"), caught_up(platform.settings):
            pass
        assert listed(database) == ["ours"]


def test_what_kafka_drops_leaves_the_queue_and_a_gap_is_noticed(platform, stored):
    topic, admin = platform.settings.topic("flags"), platform.admin()

    def drop_all():
        ends = [TopicPartition(topic, partition, -1) for partition in range(3)]
        for done in admin.delete_records(ends).values():
            done.result()

    platform.send([decision("judged"), decision("waits")], topic)
    platform.send([{"id": "id-judged"}], platform.settings.topic("verdicts"))
    with open_ingest(stored) as ingest:
        ingest.tidy()
        first = complete_since(stored)
        drop_all()
        ingest.tidy()
        assert (listed(stored), complete_since(stored)) == (["judged"], first)
        platform.send([decision("never-read")], topic)
        drop_all()
        ingest.tidy()
        assert complete_since(stored) > first
