"""`upstander compare`"""

import json
import math
from dataclasses import asdict, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options import training as shared
from upstander.commands.options.files import FEATURES, GROUPS, LABELS, TIMES, with_layout
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out, safe_text
from upstander.views.tables import print_notes, print_tables, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.comparison import Entrant, Splitting
    from upstander.trainer.reader import Layout

_DEFAULT_RECIPES = ["starter", "adapted", "default", "stemmed-counts", "stemmed-counts:naive-bayes"]


@with_settings
@with_layout(LABELS, FEATURES, GROUPS, TIMES)
def compare(
    settings: "Settings",
    layout: "Layout",
    file: shared.LabelledFile,
    recipe: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME_OR_TOML",
            help="Give two or more: starter or starter-fast as it is; adapted, which is "
            f"what `train` makes, or adapted:BASE; or a recipe. {shared.RECIPE_HELP}",
        ),
    ] = None,
    metric: Annotated[
        str,
        typer.Option(
            help="Rank by average_precision, roc_auc, f1, accuracy or recall_at_1% (or 5%, 10%)."
        ),
    ] = "average_precision",
    folds: Annotated[int, typer.Option(min=2, max=100, help="Folds in each repeat.")] = 5,
    repeats: Annotated[
        int, typer.Option(min=1, max=100, help="How often to repeat with new folds.")
    ] = 3,
    seed: shared.Seed = 0,
    allow_leaks: shared.AllowLeaks = False,
    report: shared.Report = None,
    as_json: shared.AsJson = False,
) -> None:
    """Cross-validate recipes and models on the same folds, and say which to use.

    Folds are stratified. With --group-column they keep each group whole, and with --time-column
    each is judged on later rows than it learned from.
    """
    shared.check_paths(file, report)
    from upstander.trainer import comparison
    from upstander.trainer.preparation import prepare
    from upstander.trainer.recipe import load_recipe
    from upstander.trainer.report.tables import comparison_tables

    if metric not in comparison.METRICS:
        raise UpstanderError(f"--metric is one of {', '.join(comparison.METRICS)}.")
    if layout.group and layout.time:
        raise UpstanderError("Folds go by --group-column or by --time-column; give only one.")
    names = [name for given in recipe or _DEFAULT_RECIPES for name in given.split(",")]
    if len(names) < 2:
        raise UpstanderError("There is nothing to compare one recipe with; give --recipe twice.")

    entrants = _entrants(settings, names)
    # Even where only starters are compared, the file is read as for training on its text.
    recipes = [entrant.recipe or load_recipe("default") for entrant in entrants]
    known = [name for entrant in entrants if entrant.base for name in entrant.base.classes]
    prepared = prepare(
        file, layout, recipes, allow_leaks=allow_leaks, timed=bool(layout.time), known_classes=known
    )
    entrants = [
        replace(entrant, recipe=entrant.recipe and with_columns)
        for entrant, with_columns in zip(entrants, prepared.recipes, strict=True)
    ]
    print_notes(prepared.notes)
    splitting: Splitting = "time" if layout.time else "group" if layout.group else "stratified"
    rounds = comparison.rounds_of_folds(prepared.data, splitting, folds, repeats, seed)
    with progress_bar() as progress:
        result = comparison.compare(
            entrants, prepared.data, rounds, metric, seed, progress, evidence=bool(report)
        )

    if as_json:
        pairs = [
            asdict(pair) | ({} if math.isfinite(pair.cohens_d) else {"cohens_d": None})
            for pair in result.ranking.pairs
        ]
        by_fold = {name: entry.folds for name, entry in result.entries.items()}
        tests = {"metric": metric, "friedman_p": result.ranking.friedman_p, "pairs": pairs}
        print(json.dumps({"verdict": result.recommendation, **tests, "folds": by_fold}))
    else:
        print_tables(comparison_tables(result))
        out.print(safe_text(result.recommendation), style="bold")
    if report:
        from upstander.trainer.report.pages import comparison_page

        shared.write_output(report, comparison_page(result, file.name, prepared.notes))


def _entrants(settings: "Settings", names: list[str]) -> list["Entrant"]:
    from upstander.scoring.bundles.bundle import CARDS
    from upstander.trainer.adaptation.adapt import ADAPTED
    from upstander.trainer.comparison import Entrant
    from upstander.trainer.recipe import load_recipe

    load_base, entrants = cache(partial(shared.load_base, settings)), []
    for name in names:
        kind, _, base = name.partition(":")
        if name in CARDS:
            entrants.append(Entrant(name, base=load_base(name)))
        elif kind == ADAPTED:
            entrants.append(Entrant(name, shared.adapting_recipe(), load_base(base or "starter")))
        else:
            recipe = load_recipe(name)
            entrants.append(Entrant(recipe.name, recipe))
    return entrants
