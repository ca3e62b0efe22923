"""The commands that run the stream's processes, and look after them."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from upstander.commands.parameters import Commands, ModelOption, PolicyOption
from upstander.terminal import err, first_few, out, safe_text, visible

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

topics = Commands(name="topics", help="Create the Kafka topics.")

_STATUS_COLOURS = {"ok": "green", "note": "yellow", "fail": "bold red"}

_ORIGINS_SHOWN = 5


@topics.command()
def create(
    settings: "Settings",
    partitions: Annotated[
        int,
        typer.Option(min=1, help="Partitions of each new topic, and so the most workers."),
    ] = 6,
    replicas: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The replication factor. Defaults to 3, or to the number of brokers if lower.",
        ),
    ] = None,
    retention_days: Annotated[
        float, typer.Option(min=0.01, help="How many days a new topic keeps its messages.")
    ] = 30,
) -> None:
    """Create Upstander's topics and any missing post topic. Existing ones are not changed."""
    from upstander.streamer.topics import create_topics, forbidden_topics, our_topics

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


def worker(settings: "Settings", model: ModelOption = None, policy: PolicyOption = None) -> None:
    """Score the post topics and emit flags, until stopped.

    It follows the registry: a new live model, shadow, threshold or policy takes effect between
    batches. --model fixes the model, and --policy the policy. Start more workers to share the
    partitions.
    """
    from upstander.streamer.worker.app import run_worker

    run_worker(settings, model, policy)


def monitor(settings: "Settings") -> None:
    """Join flags and audits with verdicts, and publish the error rates, until stopped.

    Its state is in the database, which fills itself from Kafka. It also finds incidents, and sends
    the webhooks. Any further monitor on the same database stands by.
    """
    from upstander.streamer.monitor.app import run_monitor

    run_monitor(settings)


def flooding(settings: "Settings") -> None:
    """Watch every post for one author's burst at one target or thread, until stopped.

    It is optional. The monitor finds the other incidents, from flags alone.
    """
    from upstander.streamer.monitor.flooding import run_flooding

    run_flooding(settings)


def doctor(settings: "Settings", model: ModelOption = None) -> None:
    """Check the broker, topics, feed mapping, lag, Redis and model. It changes nothing."""
    from upstander.streamer.checks import run_checks

    failed = False
    for status, subject, detail in run_checks(settings, model):
        out.print(
            Text.assemble(
                (f"{status:4}", _STATUS_COLOURS[status]), f"  {subject:7}  ", safe_text(detail)
            )
        )
        failed |= status == "fail"
    if failed:
        raise typer.Exit(1)


def dead_letters(
    settings: "Settings",
    redrive: Annotated[
        bool,
        typer.Option("--redrive", help="Moderate them again, with the current settings and model."),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every field, as JSON lines.")
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """List the messages that could not be moderated, or try them again after a fix."""
    if redrive:
        _redrive(settings, model, policy)
    else:
        _list_dead_letters(settings, as_json=as_json)


def _list_dead_letters(settings: "Settings", *, as_json: bool) -> None:
    from upstander.streamer.redrive import waiting_letters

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


def _redrive(settings: "Settings", model: str | None, policy: Path | None) -> None:
    from upstander.registry.loading import load_model
    from upstander.streamer.redrive import redrive

    done = redrive(settings, load_model(settings, model, policy=policy))
    passed_over = f"; {done.passed_over:,} passed over" if done.passed_over else ""
    out.print(f"{done.moderated:,} moderated{passed_over}; {done.kept:,} still waiting.")
    if done.gone:
        out.print(
            f"{len(done.gone):,} can never be moderated, because retention or compaction has "
            f"removed the message from its topic: {visible(first_few(done.gone, _ORIGINS_SHOWN))}."
        )
