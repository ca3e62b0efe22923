"""Which decisions have a verdict, worked out from Kafka by the same rule as the ledger's."""

from collections import defaultdict

from kafka import KafkaConsumer

from upstander.measuring.settling import MAX_EARLY_MILLISECONDS, PostHistory, Version
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.cases.topic_reading import MessageReader


class SettledDecisions:
    """Answers `decision in settled`, as of the last `refresh`, for those made since a time."""

    def __init__(self, consumer: KafkaConsumer, settings: Settings, since: float) -> None:
        since -= MAX_EARLY_MILLISECONDS / 1000
        self._verdicts = MessageReader(consumer, settings, ["verdicts"], since)
        # Even a decision from before that time can be what a verdict means, or make it ambiguous.
        self._decisions = MessageReader(consumer, settings, ["audits", "flags"])
        self._named: set[str] = set()
        self._histories: dict[str, PostHistory] = defaultdict(PostHistory)

    def refresh(self) -> None:
        histories = self._histories
        for messages in self._verdicts.read():
            for message, verdict in messages.verdicts:
                if message.id:
                    self._named.add(message.id)
                elif post := message.post_id:
                    histories[post] = histories[post].with_verdict(verdict)
        if histories:  # so a team that names decisions by id is spared this reading
            for one in self._decisions.decisions():
                histories[one.post_id] = histories[one.post_id].with_version(Version.of(one))

    def __contains__(self, decision: Flag | Audit) -> bool:
        history = self._histories.get(decision.post_id)
        return decision.id in self._named or bool(
            history and history.assignments().get(decision.id)
        )
