"""The model card: all that a bundle holds besides its arrays."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from upstander.schemas.cascade import CascadeCard
from upstander.schemas.cleaning import Cleaning
from upstander.schemas.columns import Column
from upstander.schemas.terms import BlockCard

FORMAT = 2
SCORE_BINS = 20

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

    @property
    def reads_text(self) -> bool:
        return bool(self.blocks)

    @property
    def inputs(self) -> int:
        """The width of the blocks side by side, and then of the columns."""
        return sum(block.width for block in self.blocks) + sum(len(c.inputs) for c in self.columns)

    @property
    def outputs(self) -> int:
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
        return self
