"""`upstander evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from upstander.commands.options import training as shared
from upstander.commands.options.files import GROUPS, LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings
from upstander.terminal import out
from upstander.views.tables import print_notes, print_tables, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.scoring.classifier import Classifier
    from upstander.trainer.evaluation.files import FileEvaluation
    from upstander.trainer.reader import Layout


@with_settings
@with_layout(LABELS, GROUPS, PEOPLE, TIMES)
def evaluate(
    settings: "Settings",
    layout: "Layout",
    file: shared.LabelledFile,
    model: ModelOption = None,
    policy: PolicyOption = None,
    report: shared.Report = None,
    as_json: shared.AsJson = False,
    incidents: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Write the incidents that are found.")
    ] = None,
    flooding: Annotated[bool, typer.Option("--flooding", help="Look for flooding too.")] = False,
) -> None:
    """Measure a model on a labelled file: its error rates, overall and by group, and incidents.

    With --policy it also shows what would change from the policy in force, and needs no labels.
    """
    shared.check_paths(file, report, incidents)
    from upstander.measuring.incidents.offline import IncidentFinder
    from upstander.registry.loading import load_model
    from upstander.scoring.policy.parser import read_policy
    from upstander.trainer.evaluation.files import evaluate_file

    classifier, before = load_model(settings, model), None
    if policy:
        before = classifier
        classifier = before.with_policy(read_policy(policy, before.classes))
    finder = IncidentFinder(settings, flooding=flooding)
    with progress_bar() as progress:
        result = evaluate_file(
            file, layout, classifier, finder, progress, evidence=bool(report), before=before
        )
    if before:
        in_force = f"the policy in force, {before.policy.version}" if before.policy else "no policy"
        result.notes.append(f"Compared with {in_force}.")
    if result.incidents is None and (incidents or flooding):
        result.notes.append("Incidents need a --target-column or a --thread-column.")
    print_notes(result.notes)

    if as_json:
        print(json.dumps(_as_json(result, classifier, before)))
    else:
        _print(result)
    if incidents:
        lines = (f"{incident.model_dump_json()}\n" for incident in result.incidents or ())
        shared.write_output(incidents, "".join(lines))
    if report:
        from upstander.trainer.report.pages import file_page

        shared.write_output(report, file_page(classifier, result, file.name))


def _print(result: "FileEvaluation") -> None:
    from upstander.trainer.report import tables
    from upstander.views.incidents import incident_summary

    if evaluation := result.evaluation:
        print_tables([*tables.error_tables(evaluation), *tables.confusion_tables(evaluation)])
        print_tables(tables.fairness_tables(evaluation))
        print_tables(tables.label_error_tables(evaluation.label_errors))
    print_tables(tables.policy_tables(result))
    if result.incidents is not None:
        out.print(incident_summary(result.incidents))


def _as_json(
    result: "FileEvaluation", classifier: "Classifier", before: "Classifier | None"
) -> dict[str, Any]:
    shown = {"model": classifier.version, **_settings_json(classifier)}
    if evaluation := result.evaluation:
        shown |= evaluation.as_json() | evaluation.fairness_json() | evaluation.label_errors_json()
    if before and result.changes:
        shown["before"] = _settings_json(before) | (
            result.before.as_json() if result.before else {}
        )
        shown["changes"] = result.changes.as_json()
    return shown | {
        "incidents": [incident.model_dump(mode="json") for incident in result.incidents or ()]
    }


def _settings_json(classifier: "Classifier") -> dict[str, Any]:
    policy = classifier.policy.version if classifier.policy else None
    return {"policy": policy, "thresholds": classifier.thresholds_in()}
