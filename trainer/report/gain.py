"""A new model beside its base, as a table."""

from upstander.trainer.evaluation.gain import Gain
from upstander.trainer.report.tables import MAIN_FIGURES, ResultTable, figure

_VERDICTS = {
    "better": "The new model is better than its base on these rows.",
    "worse": "The new model is worse than its base on these rows, so don't promote it.",
    "mixed": "The new model is better than its base in one of average precision and F1, and worse "
    "in the other; check that its thresholds are what you want.",
    "unclear": "The new model is not clearly better than its base on these rows; keep the base, "
    "or label more.",
}


def gain_table(gain: Gain) -> ResultTable:
    rows = [
        [
            MAIN_FIGURES[name],
            figure(each.base),
            figure(each.new),
            "{:+.3f} to {:+.3f}".format(*each.interval) if each.interval else "–",
        ]
        for name, each in gain.figures.items()
    ]
    header = ["abuse of any class", "base", "new", "difference, 95% interval"]
    return ResultTable("The base beside the new model", header, rows, _VERDICTS[gain.verdict])
