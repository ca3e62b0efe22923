"""How a change of thresholds looks in a terminal."""

from upstander.measuring.tuning import Decide, Tuning
from upstander.terminal import out, safe_text
from upstander.views.error_rates import outcomes_table


def print_tuning(tuning: Tuning, decide: Decide) -> None:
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
