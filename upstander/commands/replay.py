"""The commands that send a file's posts through the whole flow: `demo` and `replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings
from upstander.schemas.errors import UpstanderError

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.reading import Layout


@with_settings
@with_layout(LABELS, PEOPLE, TIMES)
def demo(
    settings: "Settings",
    layout: "Layout",
    file: Annotated[
        Path | None, typer.Option("--input", help="Your own posts, in place of the sample.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="A folder, a version, `starter` or `starter-fast`.")
    ] = "starter",
    console: Annotated[
        bool, typer.Option("--console", help="Open the moderators' web pages, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for --console. 0 is any free one.")
    ] = 0,
) -> None:
    """Watch the whole flow: posts, flags, verdicts, incidents and error rates.

    It starts a broker of its own unless you name yours, and leaves nothing behind.
    With --console it always uses its own.
    """
    from upstander.commands import simulation

    if console:
        simulation.console_demo(settings, layout, file, model, port)
    else:
        simulation.terminal_demo(settings, layout, file, model)


@with_settings
@with_layout(LABELS, PEOPLE, TIMES)
def replay(
    settings: "Settings",
    layout: "Layout",
    file: Annotated[Path, typer.Argument(help="A file of posts, with or without labels.")],
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Send this many posts a second.")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(min=0.001, help="Follow the file's timestamps, this many times as fast."),
    ] = None,
    flooding: Annotated[bool, typer.Option("--flooding", help="Look for flooding too.")] = False,
    live: Annotated[
        bool,
        typer.Option("--live", help="Send to the real post topic. Moderators will see the flags."),
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Send a file's posts through Kafka, with a worker and a monitor of their own.

    With labels, it also sends verdicts and prints the estimates beside the true rates. Its topics,
    groups and keys have a prefix of their own, and are deleted when it ends.
    """
    if rate and speed:
        raise UpstanderError("Give --rate or --speed, not both.")
    if live and flooding:
        raise UpstanderError(
            "--live only feeds the post topic; run `upstander flooding` beside it."
        )
    if live and policy:
        raise UpstanderError("With --live, the running workers' policy applies; drop --policy.")
    from upstander.commands import simulation
    from upstander.streamer.replay.sending import Pace

    pace = Pace(rate, speed)
    simulation.replay_file(
        settings, layout, file, model, policy, pace, flooding=flooding, live=live
    )
