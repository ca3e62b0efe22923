"""Where the demos' broker differs from Kafka."""

from harness.cases import fill
from harness.messages import decision
from upstander.cases import queue
from upstander.cases.model import Reviewer
from upstander.cases.search import history
from upstander.cases.store import open_database
from upstander.schemas.settings import Settings
from upstander.streamer.replay.embedded import embedded_broker
from upstander.streamer.replay.sandbox import all_topics
from upstander.streamer.store.verdict_topic import open_verdicts


def test_a_verdict_is_stored_once_and_its_undo_brings_the_post_back(tmp_path):
    settings, lead = Settings(database=f"sqlite:///{tmp_path}/cases"), Reviewer("lee", lead=True)
    with (
        embedded_broker(settings, all_topics(settings)) as embedded,
        open_database(embedded) as database,
        open_verdicts(database) as verdicts,
    ):
        fill(database, flags=[decision("first"), decision("second")])
        case = queue.next_case(database, lead)
        verdicts.give(lead, case.id, [])
        assert queue.next_case(database, lead).id != case.id
        verdicts.undo(lead, [case.id])
        assert queue.next_case(database, lead).id == case.id
        kinds = [event.kind for event in history(database, lead, case.id)]
        assert (kinds.count("judged"), kinds.count("withdrawn")) == (1, 1)
