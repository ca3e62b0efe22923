"""Finds a recipe by its name or its path."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from upstander.schemas.errors import UpstanderError, explain
from upstander.trainer.reading.names import listed
from upstander.trainer.recipes.recipe import Recipe

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_recipe(name: str, /, **changes: Any) -> Recipe:
    """`name` is a shipped recipe or a TOML file, with `:MODEL` after it to swap the model."""
    source, _, kind = (name, "", "") if Path(name).is_file() else name.partition(":")
    settings = _merged(_settings(source), {"model": {"kind": kind}} if kind else {})
    title = Path(source).stem + f":{kind}" * bool(kind)
    try:
        return Recipe.model_validate(_merged({"name": title} | settings, changes))
    except ValidationError as error:
        reason = explain(error).replace("Extra inputs are not permitted", "there is no such key")
        raise UpstanderError(f"The recipe {name} can't be used: {reason}.") from None


def _settings(source: str) -> dict[str, Any]:
    path = SHIPPED.get(source, Path(source))
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError:
        raise UpstanderError(
            f"There is no recipe {source!r}; name a TOML file, or {listed(SHIPPED, 'or')}."
        ) from None
    except ValueError as error:
        raise UpstanderError(f"The recipe {source} is not UTF-8 TOML: {error}.") from None
    base = settings.pop("extends", None)
    if base is None:
        return settings
    if str(base) not in SHIPPED:
        raise UpstanderError(f"A recipe can extend {listed(SHIPPED, 'or')}, but not {base!r}.")
    return _merged(_settings(base), settings)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, but a model of another kind inherits none of the old settings."""
    merged = base | changes
    for key in base.keys() & changes.keys():
        old, new = base[key], changes[key]
        both_tables = isinstance(old, dict) and isinstance(new, dict)
        if both_tables and new.get("kind", old.get("kind")) == old.get("kind"):
            merged[key] = old | new
    return merged
