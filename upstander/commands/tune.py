"""`upstander tune`"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options import targets
from upstander.commands.options.files import LABELS, with_layout
from upstander.commands.options.settings import ModelOption, with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text
from upstander.views.tables import print_notes

if TYPE_CHECKING:
    from upstander.measuring.thresholds import Target, ThresholdChoice
    from upstander.measuring.tuning import Sample
    from upstander.schemas.settings import Settings
    from upstander.scoring.classifier import Classifier
    from upstander.trainer.reading import Layout

_OTHER_RATES = (0.001, 0.005, 0.01, 0.02, 0.05)


@with_settings
@with_layout(LABELS)
def tune(
    settings: "Settings",
    layout: "Layout",
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="Labelled posts that the model was not trained on. Defaults to reviewed audits.",
        ),
    ] = None,
    model: ModelOption = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class", help="A class to tune; repeat for more. Defaults to all that are on."
        ),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Apply the thresholds to the model in the registry.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option("--out", help="Save the model with the new thresholds to this folder."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as one JSON object.")
    ] = False,
    false_alarm_rate: targets.FalseAlarmRate = None,
    recall: targets.Recall = None,
    precision: targets.Precision = None,
    budget: targets.Budget = None,
    overall: targets.Overall = False,
    base_rate: targets.BaseRate = None,
) -> None:
    """Choose thresholds from a target, and show their effect on the error rates.

    With no target, it takes the `false_alarm_target` setting for all classes together. Nothing
    changes without --apply or --out.
    """
    from upstander.measuring.thresholds import Target
    from upstander.scoring.registry.loading import load_model
    from upstander.scoring.registry.store import Registry

    target = targets.target_from(false_alarm_rate, recall, precision, budget, overall, base_rate)
    if target is None or target.kind == "f1":
        target = Target("false_alarm_rate", settings.false_alarm_target, True, base_rate)
    registry = Registry.open(settings) if apply else None
    classifier = load_model(settings, model)
    named = _named_classes(classifier, classes or [])
    sample = _from_file(file, layout, classifier) if file else _from_ledger(settings, classifier)
    if not (target.overall or sample.names_classes):
        err.print("The labels don't use the model's classes, so the target is for all together.")
        target = replace(target, overall=True)
    if target.overall:  # every class that is on shares the target
        named += classifier.thresholds
    tuned = list(dict.fromkeys(named or classifier.thresholds or classifier.classes))
    choice = sample.choose(target, tuned)
    thresholds = {**classifier.thresholds, **choice.thresholds}

    if as_json:
        result = {"model": classifier.version, "thresholds": thresholds}
        out.print(json.dumps(result | {"guaranteed": choice.guaranteed, "notes": choice.notes}))
    else:
        _show(sample, target, choice, tuned, classifier.thresholds)
    if unmet := [name for name in tuned if name not in choice.thresholds]:
        raise UpstanderError(
            f"No threshold meets the target for {', '.join(unmet)}, so nothing was changed; "
            "ease the target, or choose the other classes with --class."
        )
    if registry:
        registry.set_thresholds(classifier.version, choice.thresholds)
        err.print(f"These thresholds are now in force for {classifier.version}.")
    if save:
        bundle = classifier.bundle
        note = f"The thresholds were tuned for {target}; any figures are from before that."
        bundle.with_card(thresholds=thresholds, notes=(*bundle.card.notes, note)).save(save)
        err.print(safe_text(f"Saved the model with these thresholds to {save}."))


def _named_classes(classifier: "Classifier", asked: list[str]) -> list[str]:
    known = {name.casefold(): name for name in classifier.classes}
    if unknown := [name for name in asked if name.casefold() not in known]:
        raise UpstanderError(
            f"The model has no class {unknown[0]!r}; choose from {', '.join(known.values())}."
        )
    return [known[name.casefold()] for name in asked]


def _from_file(path: Path, layout: "Layout", classifier: "Classifier") -> "Sample":
    import numpy as np

    from upstander.measuring.tuning import Sample
    from upstander.trainer.reading import PostFile

    card = classifier.info
    features = [column.name for column in card.columns]
    file = PostFile(path, layout, labelled=True, features=features, needs_text=card.reads_text)
    scores, labels, weights = [], [], []
    for batch in file.batches():
        texts, values = [post.text for post in batch.posts], [post.features for post in batch.posts]
        scores.append(classifier.judge(texts, values, evidence=False).scores)
        labels += batch.labels
        weights += batch.weights
    print_notes(file.notes)
    if not labels:
        raise UpstanderError(f"No row of {path} has a label; check --label-column.")
    uniform = len(set(weights)) == 1
    return Sample.of(card.classes, np.vstack(scores), labels, None if uniform else weights)


def _from_ledger(settings: "Settings", classifier: "Classifier") -> "Sample":
    import numpy as np

    from upstander.measuring.tuning import Sample
    from upstander.streamer.monitor.queries import audits_scored_by

    if settings.redis is None:
        raise UpstanderError("Name a labelled file, or set UPSTANDER_REDIS to use the ledger.")
    version, classes = classifier.version, classifier.classes
    if not (audits := audits_scored_by(settings, version)):
        raise UpstanderError(
            f"Too few of the audits that {version} scored have verdicts; "
            "give more with `upstander review`, or name a labelled file."
        )
    scores = [[audit.predictions[version].scores[name] for name in classes] for audit in audits]
    labels, weights = [one.verdict.classes for one in audits], [one.weight for one in audits]
    return Sample.of(classes, np.array(scores), labels, weights)


def _show(
    sample: "Sample",
    target: "Target",
    choice: "ThresholdChoice",
    tuned: list[str],
    now: Mapping[str, float],
) -> None:
    from upstander.measuring.thresholds import ALL
    from upstander.views.error_rates import outcomes_table

    chosen = {**now, **choice.thresholds}
    before, after = (sample.outcomes(each, target.base_rate) for each in (now, chosen))
    rows = {f"{ALL}, now": before[ALL], f"{ALL}, tuned": after[ALL]}
    for name in tuned:
        if name in after:
            rows |= {f"{name}, now": before[name], f"{name}, tuned": after[name]}
    others = {}
    for rate in _OTHER_RATES:
        other = sample.choose(
            replace(target, kind="false_alarm_rate", value=rate, overall=True),
            list(chosen or tuned),
        )
        if other.thresholds and not other.notes:
            others[f"{rate:.1%}"] = sample.outcomes(other.thresholds, target.base_rate)[ALL]

    out.print(f"For {target}, on {len(sample.abusive):,} posts:", style="bold")
    for name, threshold in choice.thresholds.items():
        was = f"{now[name]:.6g}" if name in now else "off"
        out.print(safe_text(f"  {name}: {threshold:.6g} (now {was})"))
    out.print(outcomes_table("thresholds", rows), soft_wrap=False)
    if others:
        out.print("Other false-alarm targets would give:")
        out.print(outcomes_table("overall target", others), soft_wrap=False)
    for note in choice.notes:
        out.print(safe_text(note))
    out.print(
        "The target holds with 95% confidence, if these posts are a uniform sample of your traffic "
        "that the model was not trained on."
        if choice.guaranteed
        else "These thresholds are approximate: on other posts, they may miss the target."
    )
