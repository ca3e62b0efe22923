"""How a change of thresholds looks in a terminal."""

from collections.abc import Sequence

from upstander.measuring.tuning import Decide, Tuning
from upstander.schemas.policy import Policy
from upstander.terminal import out, safe_text
from upstander.views.error_rates import outcomes_table

_MOST_NAMED = 3


def print_tuning(tuning: Tuning, decide: Decide, overridden: Sequence[str]) -> None:
    out.print(f"For {tuning.target}, on {len(tuning.sample.abusive):,} posts:", style="bold")
    for name, threshold in tuning.choice.thresholds.items():
        now = f"{tuning.current[name]:.6g}" if name in tuning.current else "off"
        out.print(safe_text(f"  {name}: {threshold:.6g} (now {now})"))

    rows = {}
    for name, (before, after) in tuning.before_and_after(decide).items():
        rows[f"{name}, now"], rows[f"{name}, tuned"] = before, after
    out.print(outcomes_table("thresholds", rows), soft_wrap=False)
    if others := {f"{rate:.1%}": found for rate, found in tuning.alternatives(decide).items()}:
        out.print("Other false-alarm targets would give:")
        out.print(outcomes_table("overall target", others), soft_wrap=False)

    for note in tuning.choice.notes:
        out.print(safe_text(note))
    out.print(
        "The target holds with 95% confidence, if these posts are a uniform sample of your traffic "
        "that the model was not trained on."
        if tuning.choice.guaranteed
        else "These thresholds are approximate: on other posts, they may miss the target."
    )
    if overridden:
        out.print("All this leaves out the policy's thresholds, which come first:", style="bold")
    for note in overridden:
        out.print(safe_text(f"  {note}"))


def policy_notes(policy: Policy | None, classes: Sequence[str]) -> list[str]:
    """Where a policy's thresholds take the place of the model's, for each of these classes."""
    sections = policy.sections.items() if policy else ()
    setters = {community: section.thresholds_for(classes) for community, section in sections}
    notes = []
    for name in classes:
        where = [community for community, given in setters.items() if name in given]
        if None in where:
            value = "off" if setters[None][name] is None else setters[None][name]
            notes.append(
                f"The policy overrides {name} with {value}; remove that line to use the tuned one."
            )
        elif where:
            more = f" and {len(where) - _MOST_NAMED:,} more" * (len(where) > _MOST_NAMED)
            named = ", ".join(map(str, where[:_MOST_NAMED]))
            notes.append(f"The policy overrides {name} in {named}{more}.")
    return notes
