"""`upstander evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options import training as shared
from upstander.commands.options.files import GROUPS, LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import ModelOption, with_settings
from upstander.terminal import out
from upstander.views.tables import print_notes, print_tables, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.reading import Layout


@with_settings
@with_layout(LABELS, GROUPS, PEOPLE, TIMES)
def evaluate(
    settings: "Settings",
    layout: "Layout",
    file: shared.LabelledFile,
    model: ModelOption = None,
    report: shared.Report = None,
    as_json: shared.AsJson = False,
    incidents: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Write the incidents that are found.")
    ] = None,
    flooding: Annotated[bool, typer.Option("--flooding", help="Look for flooding too.")] = False,
) -> None:
    """Measure a model on a labelled file: its error rates, overall and by group, and incidents."""
    shared.check_paths(file, report, incidents)
    from upstander.measuring.incidents.offline import IncidentFinder
    from upstander.scoring.registry.loading import load_model
    from upstander.trainer.evaluation.files import evaluate_file
    from upstander.trainer.report import tables
    from upstander.views.incidents import incident_summary

    classifier = load_model(settings, model)
    finder = IncidentFinder(settings, flooding=flooding)
    with progress_bar() as progress:
        result = evaluate_file(file, layout, classifier, finder, progress, evidence=bool(report))
    evaluation, found, notes = result.evaluation, result.incidents or [], result.notes
    if result.incidents is None and (incidents or flooding):
        notes.append("Incidents need a --target-column or a --thread-column.")
    print_notes(notes)

    if as_json:
        figures = {"model": classifier.version, "thresholds": evaluation.thresholds}
        figures |= evaluation.as_json() | evaluation.fairness_json() | evaluation.suspects_json()
        print(json.dumps(figures | {"incidents": [one.model_dump(mode="json") for one in found]}))
    else:
        print_tables([*tables.error_tables(evaluation), *tables.confusion_tables(evaluation)])
        print_tables(tables.fairness_tables(evaluation))
        print_tables(tables.suspect_tables(evaluation.suspects))
        if result.incidents is not None:
            out.print(incident_summary(found))
    if incidents:
        shared.write_output(incidents, "".join(f"{one.model_dump_json()}\n" for one in found))
    if report:
        from upstander.trainer.report.pages import model_page

        page = model_page(classifier, evaluation, result.sample, f"rows of {file.name}", notes)
        shared.write_output(report, page)
