"""How a model turns words into numbers. Part of the model card and of a recipe."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LONGEST_NGRAM = 8
MOST_TERMS = 2**24 - 1


class Terms(BaseModel):
    """What is counted.

    - `word`: runs of words within a sentence.
    - `char`: runs of characters within a word that has a space on either side.
    - `context`: a word, together with whom it is said of and whether it is negated (English).
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: Literal["word", "char", "context"] = "word"
    ngrams: tuple[int, int] = Field((1, 1), description="The shortest run and the longest.")

    @model_validator(mode="after")
    def _has_possible_ngrams(self) -> Self:
        longest = 1 if self.unit == "context" else LONGEST_NGRAM
        if not 1 <= self.ngrams[0] <= self.ngrams[1] <= longest:
            raise ValueError(f"ngrams of {self.unit} are [shortest, longest], from 1 to {longest}")
        return self


class Weighting(BaseModel):
    """What a count becomes: `tf` times `idf`, divided by `norm`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tf: Literal["count", "presence", "log", "log1p"] = Field(
        "count", description="log is 1 + ln(count), and log1p is ln(1 + count)."
    )
    idf: Literal["smooth", "plain"] | None = Field(
        None, description="smooth is 1 + ln((1 + N) / (1 + df)), and plain is ln(N / df)."
    )
    norm: Literal["l1", "l2", "length"] | None = Field(
        None, description="length is the square root of the number of words."
    )
    least_length: int = Field(
        1, ge=1, description="Shorter windows count as this long, so that padding dilutes less."
    )


class BlockCard(BaseModel):
    """One block of a model's inputs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    terms: Terms
    weighting: Weighting
    size: int = Field(ge=0, le=MOST_TERMS, description="How many terms, or buckets if hashed.")
    hashed: bool = False
    dimensions: int | None = Field(None, gt=0, description="Set if each term stands for a vector.")
    fallback: bool = Field(False, description="Reads only words that the first block doesn't know.")

    @property
    def width(self) -> int:
        return self.dimensions or self.size

    @model_validator(mode="after")
    def _has_buckets(self) -> Self:
        if self.hashed and not self.size:
            raise ValueError("hashing needs at least one bucket")
        return self
