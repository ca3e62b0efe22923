"""`upstander evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands import training_options as shared
from upstander.commands.file_options import GROUPS, LABELS, PEOPLE, TIMES, with_layout
from upstander.options import ModelOption, with_settings
from upstander.sheet_views import print_notes, print_sheets, progress_bar
from upstander.terminal import out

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
    """Measure a model on labelled history: its errors, whom they fall on, and the incidents."""
    shared.check_paths(file, report, incidents)
    from upstander.incident_views import incident_summary
    from upstander.measuring.incidents.offline import IncidentFinder
    from upstander.scoring.registry.loading import load_model
    from upstander.trainer import sheets
    from upstander.trainer.history import History

    served = load_model(settings, model)
    history = History(file, layout, served)
    finder = IncidentFinder(settings, flooding=flooding)
    with progress_bar() as progress:
        for batch, judged in history.judge(progress, evidence=bool(report)):
            if history.file.addressed:
                finder.add(batch.posts, judged)
    evaluation, found = history.result(), finder.incidents()
    notes = history.notes(evaluation)
    if history.file.addressed and not history.file.time_column:
        notes.append("With no --time-column, the whole file counts as one window for incidents.")
    if not history.file.addressed and (incidents or flooding):
        notes.append("Incidents need a --target-column or a --thread-column.")
    print_notes(notes)

    if as_json:
        figures = {"model": served.version, "thresholds": evaluation.thresholds}
        figures |= evaluation.as_json() | evaluation.fairness_json()
        print(json.dumps(figures | {"incidents": [one.model_dump(mode="json") for one in found]}))
    else:
        print_sheets([*sheets.error_sheets(evaluation), *sheets.confusion_sheets(evaluation)])
        print_sheets(sheets.fairness_sheets(evaluation))
        if history.file.addressed:
            out.print(incident_summary(found))
    if incidents:
        shared.write_output(incidents, "".join(f"{one.model_dump_json()}\n" for one in found))
    if report:
        from upstander.trainer.report import model_page

        page = model_page(served, evaluation, history.sample, f"rows of {file.name}", notes)
        shared.write_output(report, page)
