"""`upstander train`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options import targets
from upstander.commands.options import training as shared
from upstander.commands.options.files import FEATURES, GROUPS, LABELS, with_layout
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out as stdout
from upstander.terminal import safe_text
from upstander.views.tables import print_notes, print_tables, progress_bar

if TYPE_CHECKING:
    from upstander.trainer.reading import Layout


@with_layout(LABELS, FEATURES, GROUPS)
def train(
    layout: "Layout",
    file: shared.LabelledFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")],
    recipe: Annotated[
        str, typer.Option(metavar="NAME_OR_TOML", help=shared.RECIPE_HELP)
    ] = "default",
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
    """Train a model on labelled rows, and measure it on rows that it never saw."""
    shared.check_paths(file, report)
    from upstander.scoring.classifier import Classifier
    from upstander.trainer import training
    from upstander.trainer.preparing.prepare import prepare
    from upstander.trainer.recipes import load_recipe
    from upstander.trainer.report import tables

    if any(path.is_file() for path in (out, *out.parents)):
        raise UpstanderError(f"{out} can't be a folder, since a file is in its way; name another.")
    chosen = load_recipe(recipe)
    training.refuse_unservable(chosen)
    if target := targets.target_from(
        false_alarm_rate, recall, precision, budget, overall, base_rate
    ):
        chosen = chosen.with_target(target)

    prepared = prepare(file, layout, [chosen], allow_leaks=allow_leaks)
    print_notes(prepared.notes)
    with progress_bar() as progress:
        trained = training.train(prepared.recipes[0], prepared.data, seed, test_share, progress)
    bundle, evaluation = trained.bundle, trained.evaluation
    bundle.save(out)
    print_notes(bundle.card.notes)
    if as_json:
        model = {"model": bundle.version, "thresholds": bundle.card.thresholds}
        print(json.dumps(model | evaluation.as_json()))
    else:
        print_tables(
            [*tables.error_tables(evaluation, "test rows"), *tables.confusion_tables(evaluation)]
        )
        print_tables(tables.fairness_tables(evaluation) if layout.group else ())
        stdout.print(safe_text(f"Saved model {bundle.version} in {out}."))
    if report:
        from upstander.trainer.report.pages import model_page

        notes = [*prepared.notes, *bundle.card.notes]
        page = model_page(
            Classifier(bundle),
            evaluation,
            list(trained.test.posts),
            f"test rows of {file.name}",
            notes,
        )
        shared.write_output(report, page)
