"""How a model turns text into words. Part of the model card and of a recipe."""

from typing import Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

NEWEST_CLEANING: Final = 2

Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian",
    "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "turkish", "other",
]  # fmt: skip


class Cleaning(BaseModel):
    """Text always loses its case, styling, punctuation and invisible characters."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1, 2] = Field(NEWEST_CLEANING, description="Version 2 normalises text first.")
    language: Language = "english"
    unmask: bool = Field(True, description="Read disguised words as the words they stand for.")
    links: Literal["mark", "drop"] = "mark"
    mentions: Literal["mark", "drop"] = "mark"
    hashtags: Literal["split", "drop"] = "split"
    numbers: Literal["keep", "drop"] = "keep"
    emoji: Literal["keep", "drop"] = "keep"
    single_letters: Literal["keep", "drop"] = "keep"
    squeeze_repeats: bool = Field(False, description="Cut every run of one letter to one.")
    expand_contractions: bool = False
    stop_words: bool | tuple[str, ...] = Field(
        False, description="True for the language's packaged list, or a list of your own."
    )
    stemmer: Literal["porter", "snowball"] | None = None

    @model_validator(mode="after")
    def _fits_the_language(self) -> Self:
        if self.language != "english" and (self.expand_contractions or self.stemmer == "porter"):
            raise ValueError("expand_contractions and the porter stemmer are for English only")
        if self.stemmer and self.language in ("turkish", "other"):
            raise ValueError(f"nltk has no stemmer for the language '{self.language}'")
        if self.stop_words is True and self.language == "other":
            raise ValueError("the language 'other' has no packaged stop words, so list your own")
        return self
