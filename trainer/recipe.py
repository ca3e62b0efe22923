"""What a recipe may say, and loading one. The shipped ones are the TOML files in `recipes/`.

Every key and every combination is checked before any work starts.
"""

import tomllib
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from upstander.measuring.thresholds import Target, TargetKind
from upstander.schemas.card import MOST_TERMS, Cleaning, Terms, Weighting
from upstander.schemas.errors import UpstanderError, explain
from upstander.scoring.features.blocks import FEWEST_POSTS
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.reader.names import listed

_WEIGHTINGS = {
    "counts": Weighting(),
    "presence": Weighting(tf="presence"),
    "tfidf": Weighting(tf="log", idf="smooth", norm="l2"),
    "hashing": Weighting(norm="l2"),
}
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Feature(Terms):
    kind: Literal["tfidf", "counts", "presence", "hashing", "word2vec"] = "tfidf"
    weighting: Weighting | None = None
    weight: float = Field(1, gt=0, allow_inf_nan=False)
    min_posts: int = Field(FEWEST_POSTS, ge=FEWEST_POSTS)
    max_terms: int = Field(300_000, gt=0, le=MOST_TERMS)
    buckets: int = Field(2**16, gt=0, le=MOST_TERMS)
    dimensions: int = Field(100, gt=0, le=1024)

    @property
    def terms(self) -> Terms:
        return Terms(unit=self.unit, ngrams=self.ngrams)

    @property
    def effective_weighting(self) -> Weighting:
        return self.weighting or _WEIGHTINGS[self.kind]

    @property
    def has_vocabulary(self) -> bool:
        return self.kind not in ("hashing", "word2vec")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.kind == "word2vec" and (self.terms != Terms() or self.weighting):
            raise ValueError("word2vec averages single words, so drop unit, ngrams and weighting")
        return self


class Columns(_Part):
    use: tuple[str, ...] = ()
    impute: Literal["mean", "median"] = "mean"
    scaling: Literal["standard", "log", "minmax", "none"] = "standard"
    weight: float = Field(1, gt=0)


class Selection(_Part):
    method: Literal["frequency", "chi2", "pagerank", "seeded-pagerank"]
    keep: int = Field(5000, gt=0)
    damping: float = Field(0.85, gt=0, lt=1)


class Balancing(_Part):
    method: Literal["none", "class-weights", "smote", "undersample"] = "none"
    neighbours: int = Field(5, gt=0)
    drop_duplicates: bool = False


class Augmentation(_Part):
    model: str = "google-bert/bert-base-multilingual-cased"
    copies: int = Field(1, gt=0, le=10)
    bfloat16: bool = False


class ModelSettings(_Part):
    """Any other key is a setting of the model. `search` lists values to choose among."""

    model_config = ConfigDict(extra="allow")

    kind: str
    search: dict[str, list[Any]] = {}

    @property
    def candidates(self) -> list[dict[str, Any]]:
        fixed = self.model_extra or {}
        free = {key: values for key, values in self.search.items() if key not in fixed}
        return [fixed | dict(zip(free, row, strict=True)) for row in product(*free.values())]

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.kind not in KINDS:
            raise ValueError(f"there is no model {self.kind!r}, only {', '.join(KINDS)}")
        if not self.candidates:
            raise ValueError("each list under search needs a value")
        for settings in self.candidates:
            KINDS[self.kind].check(settings)
        return self


class Thresholds(_Part):
    target: TargetKind | Literal["fixed"] = "f1"
    value: float = 0
    overall: bool = False
    base_rate: float | None = None
    validation: float = Field(0.2, gt=0, le=0.5)
    refit: bool = False

    @property
    def as_target(self) -> Target | None:
        if self.target == "fixed":
            return None
        return Target(self.target, self.value, self.overall, self.base_rate)

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if self.as_target is None and not 0 < self.value < 1:
            raise ValueError("a fixed threshold needs a value between 0 and 1")
        return self


class Recipe(_Part):
    name: str
    description: str = ""
    cleaning: Cleaning = Cleaning()
    features: tuple[Feature, ...] = ()
    columns: Columns = Columns()
    selection: Selection | None = None
    balancing: Balancing = Balancing()
    augmentation: Augmentation | None = None
    model: ModelSettings
    thresholds: Thresholds = Thresholds()

    def with_columns(self, names: list[str]) -> Self:
        columns = self.columns.model_copy(update={"use": tuple(names)})
        return self.model_copy(update={"columns": columns})

    def with_target(self, target: Target) -> Self:
        changes = asdict(target)
        changes["target"] = changes.pop("kind")
        thresholds = self.thresholds.model_copy(update=changes)
        return self.model_copy(update={"thresholds": thresholds})

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        vocabularies = [feature for feature in self.features if feature.has_vocabulary]
        if not self.features and not self.columns.use:
            raise ValueError("it has no inputs; add [[features]], or columns.use")
        if self.augmentation and not self.features:
            raise ValueError("augmentation rewrites text, so it needs [[features]]")
        if self.selection and not vocabularies:
            raise ValueError(
                "selection picks terms, so it needs tfidf, counts or presence features"
            )
        by_rank = self.selection and "pagerank" in self.selection.method
        if by_rank and any(f.unit != "word" or f.ngrams[1] > 2 for f in vocabularies):
            raise ValueError("PageRank ranks words and pairs of words, and no other terms")
        if self.balancing.method == "class-weights" and not KINDS[self.model.kind].takes_weights:
            raise ValueError(f"{self.model.kind} takes no class weights; use smote or undersample")
        return self


def load_recipe(name: str, /, **changes: Any) -> Recipe:
    """Load a shipped recipe or a TOML file. `:MODEL` after its name swaps the model."""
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
    """Merge tables key by key. A model of another kind inherits none of the old settings."""
    merged = base | changes
    for key in base.keys() & changes.keys():
        old, new = base[key], changes[key]
        both_tables = isinstance(old, dict) and isinstance(new, dict)
        if both_tables and new.get("kind", old.get("kind")) == old.get("kind"):
            merged[key] = old | new
    return merged
