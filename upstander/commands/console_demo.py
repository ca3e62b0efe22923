"""`upstander demo --console`: a whole deployment on embedded services, until Ctrl-C."""

import os
import sys
import threading
import webbrowser
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from upstander.cases.ingest import ingest_records
from upstander.cases.store import open_database
from upstander.commands.replaying import interrupt_on_hangup_or_termination
from upstander.registry.hot_swap import ActiveModels
from upstander.registry.store import Registry
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer.replay.sandbox import all_topics, isolated, sandbox
from upstander.streamer.replay.simulated_platform import SimulatedPlatform
from upstander.streamer.services.embedded import embedded_broker, temporary_redis
from upstander.streamer.services.process import LOOPBACK
from upstander.terminal import err, out
from upstander.web.console.app import DEMO_ACCOUNT, run_console
from upstander.web.console.live_models import LiveModels

_AUDIT_RATE = 0.02


def run_console_demo(
    models: ActiveModels, labelled: Sequence[tuple[Post, Collection[str]]], port: int
) -> None:
    """None of the user's settings applies, so it can't touch their Kafka, Redis or database."""
    interrupt_on_hangup_or_termination()
    platform = SimulatedPlatform(labelled)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        settings = running.enter_context(_embedded_services(models.live))
        # Given no policy of its own, the worker follows the one that the console edits.
        worker = models.live.with_policy(None)
        processes = running.enter_context(sandbox(settings, worker, ("worker", "monitor")))
        settings = processes.settings
        err.print("Making four weeks of history, with simulated moderators.")
        with open_database(settings) as database:
            ingest_records(database, platform.history(settings, models, datetime.now(UTC)))
        processes.wait_until_ready()
        running.enter_context(platform.posting(settings))
        fixed = LiveModels(settings, models)
        run_console(settings, LOOPBACK, port, demo=True, models=fixed, on_ready=_open)
    err.print("The demo has ended, and left nothing behind.")


@contextmanager
def _embedded_services(model: Classifier) -> Iterator[Settings]:
    with ExitStack() as services:
        settings = isolated(Settings(audit_rate=_AUDIT_RATE))
        settings = services.enter_context(embedded_broker(settings, all_topics(settings)))
        settings, redis = services.enter_context(temporary_redis(settings))
        err.print(f"Started librdkafka's embedded broker and {redis} for this run.")
        if model.policy:
            Registry.open(settings, by=DEMO_ACCOUNT).policies.set(model.policy)
        yield settings


def _open(link: str) -> None:
    out.print(f"The console is ready. This link signs you in, once:\n{link}")
    err.print("Press Ctrl-C to end the demo.")
    if out.is_terminal and _has_desktop():
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal and spend the link."""
    return sys.platform != "linux" or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})
