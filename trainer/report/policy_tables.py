"""What a policy would change, as tables."""

from collections import Counter

from upstander.measuring.thresholds import ALL
from upstander.scoring.policy_changes import Change, PolicyChanges, busiest_first
from upstander.trainer.evaluation.files import FileEvaluation
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.report.tables import ResultTable, cut_short, figure, quote

_MAX_ROWS = 20
_RATES = {"precision": "precision", "recall": "recall", "false_alarm_rate": "false-alarm rate"}


def policy_tables(result: FileEvaluation) -> list[ResultTable]:
    if (changes := result.changes) is None:
        return []
    counts = changes.flags_before, changes.total["gained"], changes.total["lost"]
    tables = [
        ResultTable(
            f"What the policy would change in {changes.posts:,} posts",
            ["flags before", "gained", "lost", "flags after"],
            [[f"{count:,}" for count in (*counts, changes.flags_after)]],
        ),
        _counts("rule", changes.by_rule, "A post counts under each rule that had a part in it."),
        _counts("class", changes.by_class, "This includes posts that another class still flags."),
        _counts("community", changes.by_community if any(changes.by_community) else {}),
        _examples(changes),
    ]
    if result.before and result.evaluation:
        tables.append(_before_and_after(result.before, result.evaluation))
    return [table for table in tables if table.rows]


def _counts(kind: str, tally: dict[str, Counter[Change]], note: str = "") -> ResultTable:
    rows = [
        [quote(name) or "(none)", f"{counts['gained']:,}", f"{counts['lost']:,}"]
        for name, counts in busiest_first(tally)[:_MAX_ROWS]
    ]
    more = f" These are the top {_MAX_ROWS} of {len(tally):,}." * (len(tally) > _MAX_ROWS)
    return ResultTable(f"Flags by {kind}", [kind, "gained", "lost"], rows, (note + more).strip())


def _examples(changes: PolicyChanges) -> ResultTable:
    rows = [
        [one.change, cut_short(one.id), cut_short("; ".join(one.rules)), quote(one.text)]
        for one in changes.examples
    ]
    return ResultTable("Examples", ["flag", "id", "rule", "text"], rows, ends_in_text=True)


def _before_and_after(before: Evaluation, after: Evaluation) -> ResultTable:
    rows = []
    for name, outcomes in after.outcomes.items():
        both = before.outcomes[name].confusion, outcomes.confusion
        if name == ALL or both[0] != both[1]:
            rates = (" → ".join(figure(getattr(one, key)) for one in both) for key in _RATES)
            rows.append([name, *rates])
    title = f"Figures before and after, on {after.rows:,} labelled rows"
    return ResultTable(title, ["class", *_RATES.values()], rows)
