"""The commands that look after the stream: `topics`, `doctor` and `dead-letters`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Exit, Option

from upstander.commands.parameters import Commands, ModelOption, PolicyOption
from upstander.registry.loading import load_model
from upstander.schemas.settings import Settings
from upstander.streamer.checks import run_checks
from upstander.streamer.redrive import redrive, waiting_letters
from upstander.streamer.topics import create_topics, forbidden_topics, our_topics
from upstander.terminal import err, first_few, out, safe_text, visible

_STATUS_COLOURS = {"ok": "green", "note": "yellow", "fail": "bold red"}
_ORIGINS_SHOWN = 5


@Commands
def topics() -> None:
    """Create the Kafka topics."""


@topics.command()
def create(
    settings: Settings,
    partitions: Annotated[
        int, Option(min=1, help="Partitions of each new topic, and so the most workers.")
    ] = 6,
    replicas: Annotated[
        int | None,
        Option(
            min=1,
            help="The replication factor. Defaults to 3, or to the number of brokers if lower.",
        ),
    ] = None,
    retention_days: Annotated[
        float, Option(min=0.01, help="How many days a new topic keeps its messages.")
    ] = 30,
) -> None:
    """Create Upstander's topics and any missing post topic. Existing ones are not changed."""
    forbidden = forbidden_topics(settings, settings.post_topics)
    names = (*settings.post_topics, *our_topics(settings))
    wanted = [topic for topic in names if topic not in forbidden]
    made = create_topics(
        settings, wanted, partitions=partitions, replicas=replicas, retention_days=retention_days
    )
    for topic in forbidden:
        out.print(f"skipped  {topic} (we have no permission on it)")
    for topic in wanted:
        out.print(f"{'created' if topic in made else 'exists '}  {topic}")


def doctor(settings: Settings, model: ModelOption = None) -> None:
    """Check the broker, topics, feed mapping, lag, Redis and model. It changes nothing."""
    failed = False
    for status, subject, detail in run_checks(settings, model):
        mark = f"{status:4}", _STATUS_COLOURS[status]
        out.print(Text.assemble(mark, f"  {subject:7}  ", visible(detail)))
        failed |= status == "fail"
    raise Exit(int(failed))


def dead_letters(
    settings: Settings,
    redrive: Annotated[
        bool, Option("--redrive", help="Moderate them again, with the current settings and model.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print every field, as JSON lines.")] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """List the messages that could not be moderated, or try them again after a fix."""
    if redrive:
        _redrive(settings, model, policy)
        return
    reasons: Counter[str] = Counter()
    for letter in waiting_letters(settings):
        reasons[letter.reason if letter else "in a form that this release can't read"] += 1
        if letter and as_json:
            print(json.dumps(letter.model_dump(mode="json")))
        elif letter:
            when = f"{letter.failed_at:%Y-%m-%d %H:%M:%S}"
            out.print(safe_text(f"{when}  {letter.origin}  {letter.reason}  {letter.detail}"))
    count_by_kind = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    err.print(f"Waiting: {count_by_kind}." if reasons else "No dead letters are waiting.")


def _redrive(settings: Settings, model: str | None, policy: Path | None) -> None:
    done = redrive(settings, load_model(settings, model, policy=policy))
    passed_over = f"; {done.passed_over:,} passed over" if done.passed_over else ""
    out.print(f"{done.moderated:,} moderated{passed_over}; {done.kept:,} still waiting.")
    if done.gone:
        out.print(
            f"{len(done.gone):,} can never be moderated, because retention or compaction has "
            f"removed the message from its topic: {visible(first_few(done.gone, _ORIGINS_SHOWN))}."
        )
