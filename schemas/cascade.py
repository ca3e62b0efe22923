"""How a model of two stages divides its work. Part of the model card."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MOST_PIECES = 512  # of a passage: all the positions that the encoder has


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Exit(_Frozen):
    """A place where the encoder can give scores, and spare a passage its further layers."""

    depth: int = Field(ge=1, le=48, description="How many layers come before it.")
    english_gate: float = Field(description="An English passage comes this far from this logit.")
    other_gate: float | None = Field(description="The same for any other. None: all of them do.")
    slope: float = Field(1, gt=0, description="With the shift, it calibrates the exit's logits.")
    shift: float = 0


class EncoderCard(_Frozen):
    """The second stage: a transformer, and which passages go how far through it."""

    pieces: int = Field(ge=3, description="The size of its vocabulary.")
    width: int = Field(ge=2, multiple_of=2)
    heads: int = Field(ge=1)
    feed_forward: int = Field(ge=1)
    exits: tuple[Exit, ...] = Field(min_length=1)
    shares: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        description="Its share of each output's blended logit."
    )
    gate_shifts: tuple[float | None, ...] = Field(
        description="Added to each output's logit at a gate. None: that output sends nothing on."
    )
    window_gate: float = Field(
        description="From this logit, the first stage's highest window is also read by itself."
    )
    window_penalty: float = Field(ge=0, description="Taken from that window's logits.")
    most_passages: int = Field(ge=1, description="It reads no more of one post.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        depths = [one.depth for one in self.exits]
        if self.width % self.heads or depths != sorted(set(depths)):
            raise ValueError("the heads must divide the width, and the exits must be in order")
        return self


class CascadeCard(_Frozen):
    languages: tuple[str, ...] = Field(description="A post in any other is unreadable.")
    abusive_classes: tuple[str, ...] = Field(description="Those that raise the overall score.")
    passage_length: int = Field(ge=100, le=500, description="A longer post is cut into passages.")
    length_penalty: float = Field(
        ge=0, description="Taken from a post's logits for each doubling beyond one passage."
    )
    encoder: EncoderCard | None = Field(None, description="None: the first stage stands alone.")
