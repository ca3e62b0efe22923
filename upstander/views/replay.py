"""How the result of a replay looks in a terminal."""

from dataclasses import replace

from upstander.measuring.thresholds import ALL
from upstander.streamer.replay.run import ReplayResult
from upstander.terminal import out
from upstander.views.error_rates import estimates_table
from upstander.views.incidents import incident_summary


def print_replay(done: ReplayResult, *, by_class: bool) -> None:
    out.print(f"\n{done.posts:,} posts, {done.flags:,} flags, {done.dead_letters:,} dead letters.")
    if done.calls_for_help:
        out.print(f"In {done.calls_for_help:,} of the flags, the writer may need help.")
    if done.incidents:
        out.print()
        out.print(incident_summary(done.incidents))
    if done.estimates:
        shown = {
            name: one for name, one in done.estimates.estimates.items() if by_class or name == ALL
        }
        title = "Error rates: the live estimates, beside the truth from all labels"
        out.print()
        out.print(
            estimates_table(replace(done.estimates, estimates=shown), done.truth, title),
            soft_wrap=False,
        )
