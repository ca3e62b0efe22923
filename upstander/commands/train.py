"""`upstander train`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from upstander.commands.options import targets
from upstander.commands.options import training as shared
from upstander.commands.options.files import FEATURES, GROUPS, LABELS, with_layout
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out as stdout
from upstander.terminal import safe_text
from upstander.views.tables import print_notes, print_tables, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.reader import Layout


@with_settings
@with_layout(LABELS, FEATURES, GROUPS)
def train(
    settings: "Settings",
    layout: "Layout",
    file: shared.LabelledFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")],
    base: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="The model to build on: a folder, a published version or `starter-fast`. "
            "Defaults to the starter.",
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_TOML", help=f"Train from nothing. {shared.RECIPE_HELP}"),
    ] = None,
    seed: shared.Seed = 0,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.5, help="The share of rows held out for testing.")
    ] = 0.2,
    allow_leaks: shared.AllowLeaks = False,
    report: shared.Report = None,
    as_json: shared.AsJson = False,
    false_alarm_rate: targets.FalseAlarmRate = None,
    recall: targets.Recall = None,
    precision: targets.Precision = None,
    budget: targets.Budget = None,
    overall: targets.Overall = False,
    base_rate: targets.BaseRate = None,
) -> None:
    """Teach the starter your labels, and measure the result on rows that it never saw.

    What the file says nothing of, such as other classes and languages, is kept.
    """
    if base and recipe:
        raise UpstanderError("A --recipe trains from nothing, so it takes no --base; drop one.")
    shared.check_paths(file, report)
    from upstander.scoring.classifier import Classifier
    from upstander.trainer import training
    from upstander.trainer.preparation import prepare
    from upstander.trainer.recipe import load_recipe
    from upstander.trainer.report import tables

    if any(path.is_file() for path in (out, *out.parents)):
        raise UpstanderError(f"{out} can't be a folder, since a file is in its way; name another.")
    chosen = load_recipe(recipe) if recipe else shared.adapting_recipe()
    training.refuse_unservable(chosen)
    if target := targets.target_from(
        false_alarm_rate, recall, precision, budget, overall, base_rate
    ):
        chosen = chosen.with_target(target)

    start = None if recipe else shared.load_base(settings, base or "starter")
    known = start.classes if start else ()
    prepared = prepare(file, layout, [chosen], allow_leaks=allow_leaks, known_classes=known)
    print_notes(prepared.notes)
    with progress_bar() as progress:
        trained = training.train(
            prepared.recipes[0], prepared.data, seed, test_share, progress, start
        )
    bundle, evaluation = trained.bundle, trained.evaluation
    bundle.save(out)
    print_notes(bundle.card.notes)
    beside_base = [tables.gain_table(trained.gain)] if trained.gain else []
    if as_json:
        model: dict[str, Any] = {"model": bundle.version, "thresholds": bundle.card.thresholds}
        if start and trained.gain:
            verdict = {"model": start.classifier.version, "verdict": trained.gain.verdict}
            model["base"] = verdict | asdict(trained.gain)
        print(json.dumps(model | evaluation.as_json() | evaluation.label_errors_json()))
    else:
        print_tables(
            [*tables.error_tables(evaluation, "test rows"), *tables.confusion_tables(evaluation)]
        )
        print_tables(tables.fairness_tables(evaluation) if layout.group else ())
        print_tables([*tables.label_error_tables(evaluation.label_errors), *beside_base])
        stdout.print(safe_text(f"Saved model {bundle.version} in {out}."))
    if report:
        from upstander.trainer.report.pages import model_page

        notes = [*prepared.notes, *bundle.card.notes]
        page = model_page(
            Classifier(bundle),
            evaluation,
            trained.test.posts,
            f"test rows of {file.name}",
            notes,
            beside_base,
        )
        shared.write_output(report, page)
