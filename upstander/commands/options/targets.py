"""The options that state a target for thresholds, which `train` and `tune` share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from upstander.schemas.errors import UpstanderError

if TYPE_CHECKING:
    from upstander.measuring.thresholds import Target, TargetKind


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise typer.BadParameter("write a share as 0.01 or as 1%") from None


def _option(explanation: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=explanation, rich_help_panel="Target", **more)


def _share_option(explanation: str) -> Any:
    return _option(explanation, parser=_share, metavar="SHARE")


FalseAlarmRate = Annotated[
    float | None, _share_option("Flag at most this share of harmless posts, with 95% confidence.")
]
Recall = Annotated[float | None, _share_option("Flag at least this share of abusive posts.")]
Precision = Annotated[float | None, _share_option("Keep at least this share of flags correct.")]
Budget = Annotated[float | None, _option("Flag at most this many posts per thousand.")]
Overall = Annotated[
    bool, _option("Apply the target to all classes together, not to each.", "--overall")
]
BaseRate = Annotated[
    float | None, _share_option("The abusive share of real traffic, if the sample's differs.")
]


def target_from(
    false_alarm_rate: float | None,
    recall: float | None,
    precision: float | None,
    budget: float | None,
    overall: bool,
    base_rate: float | None,
) -> "Target | None":
    from upstander.measuring.thresholds import Target

    values: dict[TargetKind, float | None] = {
        "false_alarm_rate": false_alarm_rate,
        "recall": recall,
        "precision": precision,
        "budget": budget,
    }
    given = [
        Target(kind, value, overall, base_rate)
        for kind, value in values.items()
        if value is not None
    ]
    if len(given) > 1:
        raise UpstanderError(
            "A threshold can meet one target; give only one of --false-alarm-rate, --recall, "
            "--precision and --budget."
        )
    if not given and (overall or base_rate is not None):
        return Target("f1", overall=overall, base_rate=base_rate)
    return given[0] if given else None
