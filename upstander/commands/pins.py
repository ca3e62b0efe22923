"""`upstander models pin`, `pins` and `unpin`: the examples that a new model must get right."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import FEATURES, LABELS, with_layout
from upstander.commands.options.registry import By, open_registry
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text
from upstander.views.tables import print_notes

if TYPE_CHECKING:
    from upstander.schemas.registry import Example, RegistryState
    from upstander.schemas.settings import Settings
    from upstander.trainer.reading import Layout


@with_settings
@with_layout(LABELS, FEATURES)
def pin(
    settings: "Settings",
    layout: "Layout",
    text: Annotated[str | None, typer.Argument(help="One post.")] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--as", metavar="CLASS", help="Its class, `abusive` for any, or `harmless`."),
    ] = None,
    community: Annotated[str | None, typer.Option(help="Its community.")] = None,
    file: Annotated[Path | None, typer.Option(help="A file of posts, with labels or --as.")] = None,
    by: By = None,
) -> None:
    """Pin posts with their right answers. `promote` refuses a model that gets one newly wrong."""
    from upstander.schemas.registry import Example

    registry = open_registry(settings, by)
    classes = _classes(labels, registry.state()) if labels else None
    if file and not text:
        examples = _examples_in(file, layout, classes, community)
        out.print(f"Pinned {len(registry.pins.add(examples)):,} of {len(examples):,} rows.")
    elif text and classes is not None and not file:
        # A shell passes on bytes that are not UTF-8 as lone surrogates, which JSON can't store.
        text = text.encode(errors="replace").decode()
        (name,) = registry.pins.add([Example(text=text, classes=classes, community=community)])
        out.print(f"Pinned it as {name}.")
    else:
        raise UpstanderError("Give either a post with --as CLASS or --as harmless, or --file FILE.")


@with_settings
def pins(
    settings: "Settings",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, which `pin --file` reads.")
    ] = False,
) -> None:
    """List the pinned examples."""
    if not (examples := open_registry(settings).pins.examples()):
        err.print("Nothing is pinned; add examples with `upstander models pin`.")
    for name, example in examples.items():
        if as_json:
            print(json.dumps({"id": name, **example.model_dump(exclude_none=True)}))
        else:
            label = ", ".join(example.classes) or "harmless"
            where = f" in {example.community}" if example.community else ""
            out.print(safe_text(f"{name}  {label}{where}  {example.text}"))


@with_settings
def unpin(
    settings: "Settings",
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As `models pins` shows them.")],
    by: By = None,
) -> None:
    """Remove pinned examples."""
    open_registry(settings, by).pins.remove(ids)
    out.print(f"Unpinned {len(set(ids)):,}.")


def _classes(labels: list[str], state: "RegistryState") -> tuple[str, ...]:
    known = [name for model in state.models.values() for name in model.classes]
    from upstander.schemas.classes import class_key, classes_named

    classes = classes_named(name for label in labels for name in label.split(","))
    for name in classes:
        # A misspelt "harmless" would otherwise pin the post as abuse.
        if known and class_key(name) not in map(class_key, [*known, "abusive"]):
            choices = ", ".join(dict.fromkeys(["harmless", "abusive", *known]))
            raise UpstanderError(f"No model has the class {name!r}; choose from {choices}.")
    return tuple(classes)


def _examples_in(
    path: Path, layout: "Layout", classes: tuple[str, ...] | None, community: str | None
) -> list["Example"]:
    """With `classes`, every row has those, and the file needs no labels."""
    from upstander.schemas.registry import Example
    from upstander.trainer.reading import PostFile

    file = PostFile(path, layout, labelled=classes is None)
    examples = [
        Example(
            text=post.text,
            classes=batch.labels[row] if classes is None else classes,
            community=community or post.community,
            features=post.features,
        )
        for batch in file.batches()
        for row, post in enumerate(batch.posts)
    ]
    print_notes(file.notes)
    return examples
