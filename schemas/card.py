"""The model card: all that a bundle holds besides its arrays."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, model_validator

from upstander.schemas.cascade import CascadeCard
from upstander.schemas.cleaning import Cleaning
from upstander.schemas.columns import Column
from upstander.schemas.terms import BlockCard

FORMAT = 2
SCORE_BINS = 20
MOST_ADAPTATIONS = 8  # one on another: each adds to the cost of every post

Share = Annotated[float, Field(ge=0, le=1)]
Output = Literal["sigmoid", "sigmoid+overall", "softmax"]


class Head(BaseModel):
    """What turns a model's inputs into scores. It has one output for each class, and then:

    - `sigmoid`: no more. The overall score is the highest class's.
    - `sigmoid+overall`: one for "abusive at all". The overall score is the highest of that and of
      the classes that the card has thresholds for.
    - `softmax`: one for "harmless". The overall score is the rest.

    `self_harm` is no part of the overall score.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["dense", "trees"]
    output: Output
    hidden: tuple[int, ...] = Field((), description="The widths of a dense head's ReLU layers.")


class Reference(BaseModel):
    """What the model saw on its validation rows. Drift is measured from here."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    score_shares: tuple[Share, ...] = Field(min_length=SCORE_BINS, max_length=SCORE_BINS)
    unknown_word_share: Share


class ModelInfo(BaseModel):
    """What is known of any kind of model: what it takes and gives, and where it came from."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1, 2] = 2
    name: str
    classes: tuple[str, ...] = Field(min_length=1)
    thresholds: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        description="A class with none is scored but flags nothing."
    )
    columns: tuple[Column, ...] = ()
    validation: dict[str, JsonValue] = {}
    reference: Reference | None = None
    recipe: dict[str, JsonValue] = {}
    data_digest: str = ""
    seed: int = 0
    credits: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def reads_text(self) -> bool:
        """False for a model of columns alone."""
        return True

    @property
    def has_second_stage(self) -> bool:
        """Whether some posts can take a hundred times as long as others."""
        return False


class Ceiling(BaseModel):
    """A class of the base scores no more than a taught class does, after a shift of its logit."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    taught: str
    shift: FiniteFloat


class Adaptation(BaseModel):
    """A correction to another model. The card's own blocks, columns and head compute it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    base: "ModelCard"
    base_version: str
    taught: dict[str, tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...]] = Field(
        min_length=1,
        description="A class for each output of the head. To its logit are added the base's "
        "logits, for each class and then overall, times these weights.",
    )
    exclusive: tuple[str, ...] = Field((), description="Taught classes that share one softmax.")
    overall: tuple[str, ...] = Field(description="The classes that give the overall score.")
    ceilings: dict[str, Ceiling] = {}
    languages: tuple[str, ...] = Field(description="Posts in others keep the base's scores.")

    @property
    def depth(self) -> int:
        return 1 + (self.base.adaptation.depth if self.base.adaptation else 0)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.base.classes, *self.taught]))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(len(weights) != len(self.base.classes) + 1 for weights in self.taught.values()):
            raise ValueError("a taught class needs a weight for each of the base's outputs")
        named = {*self.exclusive, *(ceiling.taught for ceiling in self.ceilings.values())}
        known = self.ceilings.keys() <= set(self.base.classes) and {*self.overall} <= {
            *self.classes
        }
        if not known or named - self.taught.keys():
            raise ValueError("the adaptation names a class that it does not have")
        if self.depth > MOST_ADAPTATIONS:
            raise ValueError(f"at most {MOST_ADAPTATIONS} adaptations can lie on one another")
        return self


class ModelCard(ModelInfo):
    """Adds how the model computes its scores, which only scoring and training need to know."""

    cleaning: Cleaning = Cleaning()
    blocks: tuple[BlockCard, ...]
    window: int | None = Field(
        64, ge=4, description="A post with more words is also scored sentence by sentence."
    )
    by_sentence: bool = Field(False, description="Score every post by its sentences alone.")
    run_on_window: int | None = Field(
        None, ge=4, description="A nearly full window is also scored in parts of this many words."
    )
    head: Head
    cascade: CascadeCard | None = Field(None, description="Makes the above the first stage.")
    adaptation: Adaptation | None = Field(None, description="Makes the above a correction.")

    @property
    def reads_text(self) -> bool:
        return bool(self.blocks)

    @property
    def has_second_stage(self) -> bool:
        if self.adaptation:
            return self.adaptation.base.has_second_stage
        return bool(self.cascade and self.cascade.encoder)

    @property
    def inputs(self) -> int:
        """The width of the blocks side by side, and then of the columns."""
        return sum(block.width for block in self.blocks) + sum(len(c.inputs) for c in self.columns)

    @property
    def outputs(self) -> int:
        if self.adaptation:
            return len(self.adaptation.taught)
        return len(self.classes) + (self.head.output != "sigmoid")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        if unknown := self.thresholds.keys() - set(self.classes):
            raise ValueError(f"there is a threshold for '{min(unknown)}', which is not a class")
        if self.blocks and self.blocks[0].fallback:
            raise ValueError("the first block cannot be a fallback")
        if self.cascade and self.head.output != "sigmoid+overall":
            raise ValueError("the first stage of a cascade needs the output sigmoid+overall")
        if self.adaptation and (self.head.kind, self.head.output) != ("dense", "sigmoid"):
            raise ValueError("a correction needs a dense head with the output sigmoid")
        if self.adaptation and self.classes != self.adaptation.classes:
            raise ValueError("an adapted model has its base's classes, and then its own")
        return self
