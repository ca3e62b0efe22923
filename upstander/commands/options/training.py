"""The options that `train`, `evaluate` and `compare` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.schemas.errors import UpstanderError, import_extra

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.adaptation.base import Base
    from upstander.trainer.recipe import Recipe

LabelledFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="Labelled rows: CSV, JSON, Parquet or Excel.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**30, help="The random seed.")]
AllowLeaks = Annotated[
    bool, typer.Option("--allow-leaks", help="Continue even if input columns leak the label.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")]
Report = Annotated[
    Path | None, typer.Option(metavar="HTML", help="Also write an HTML report. It quotes posts.")
]

RECIPE_HELP = (
    "A TOML file, or default, stemmed-counts, pagerank, social-fusion, text-two-stage, "
    "survey-two-stage or survey-smote. Add :MODEL to swap the model, as in default:xgboost."
)


def load_base(settings: "Settings", model: str) -> "Base":
    """Load a model to build on, with its thresholds in force and no policy."""
    from upstander.registry.loading import load_without_policy
    from upstander.trainer.adaptation.base import Base

    return Base(load_without_policy(settings, model))


def adapting_recipe() -> "Recipe":
    """The recipe for a base: the default's terms, and any features that an export carries."""
    from upstander.trainer.reader import OWN_FEATURES
    from upstander.trainer.recipe import load_recipe

    return load_recipe("default").with_columns([OWN_FEATURES])


def check_paths(source: Path, report: Path | None, *outputs: Path | None) -> None:
    """Fail before the work on a bad path, or on an output that would overwrite the input."""
    from upstander.trainer.reader.formats import require_file

    require_file(source)
    for path in filter(None, (report, *outputs)):
        if path.is_dir() or not path.parent.is_dir() or path.resolve() == source.resolve():
            raise UpstanderError(
                f"{path} can't be written; name a new file in a folder that exists."
            )
    for library in ("jinja2", "matplotlib") if report else ():
        import_extra(library, "reports")


def write_output(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise UpstanderError(f"{path} can't be written ({error.strerror}); name another.") from None
