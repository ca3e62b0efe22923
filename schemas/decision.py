"""What a model says of a post, and the two messages that carry it: the flag and the audit."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from upstander.schemas.post import FeatureValue, Instant

NO_WORDS = "zxx"
_LANGUAGE = "An ISO 639-1 code; `zxx` for a post with no words, and `und` for an unknown language."
_CREATED_AT = "The post's own time, or else its Kafka timestamp."
_NEW = "Release 0.1.0 gave none."
_UNREADABLE = "The model could not read it, so a low score says little."


class Span(BaseModel):
    """The stretch `text[start:end]`, in Unicode code points, that drove a class's score."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, frozen=True)

    start: int
    end: int
    class_: str = Field(alias="class")


class Rule(BaseModel):
    """A rule that applied to a post, under a policy."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, frozen=True)

    kind: Literal["block", "allow", "threshold", "model_threshold"] = Field(
        description="A `threshold` is the policy's. `allow` is the only kind that does not flag."
    )
    class_: str | None = Field(None, alias="class", description="The class that it flagged.")
    term: str | None = Field(None, description="As the policy spells it.")
    threshold: float | None = None
    community: str | None = Field(None, description="Null for a rule that holds everywhere.")


class Prediction(BaseModel):
    """One model's scores for one post.

    A post with a blocked term also has the class `blocked_term`, with a score and a threshold of 1.
    """

    model_config = ConfigDict(hide_input_in_errors=True)

    model: str = Field(description="The model's version.")
    score: float = Field(description="From 0 to 1: abusive at all.")
    scores: dict[str, float] = Field(description="From 0 to 1, for each class.")
    thresholds: dict[str, float] = Field(
        description="Those in force in the post's community. A class that is turned off has none."
    )
    classes: list[str] = Field(description="Those whose score reached their threshold.")
    policy: str | None = Field(None, description="The policy's version, if there is one.")
    rules: list[Rule] = Field([], description="The rules that fired. Empty with no policy.")


class Decision(Prediction):
    """What `score` and the Python API give for a post."""

    flagged: bool
    unreadable: bool = Field(description=_UNREADABLE)
    language: str = Field(description=_LANGUAGE)
    evidence: list[Span]


class StreamDecision(Prediction):
    """What flags and audits share."""

    format: Literal[1] = 1
    id: str = Field(description="A hash of the source topic, the post's id and its text.")
    post_id: str
    source: str | None = Field(None, description=f"The post's topic. {_NEW}")
    community: str | None = None
    author: str | None = None
    target: str | None = None
    other_targets: tuple[str, ...] = ()
    thread: str | None = None
    decided_at: Instant
    language: str | None = Field(None, description=f"{_LANGUAGE} {_NEW}")
    unreadable: bool = Field(False, description=_UNREADABLE)
    chance: float = Field(description="The chance that this post had of being drawn for audit.")
    shadow: Prediction | None = Field(
        None, description="The shadow model's scores, if there is one."
    )
    text: str | None = Field(None, description="Absent where the settings leave text out.")
    features: dict[str, FeatureValue] | None = Field(
        None, description="The post's extra columns. They are left out with the text."
    )


class Flag(StreamDecision):
    """A post that a moderator should see. A redelivery keeps its id."""

    audited: bool = Field(description="Whether it was also drawn for audit.")
    evidence: list[Span] = Field(
        [], description="`start`, `end` and `class` of the words that drove it, in code points."
    )
    created_at: Instant = Field(description=_CREATED_AT)


class Audit(StreamDecision):
    """A post drawn at random, flagged or not. Verdicts on audits give the error rates."""

    flagged: bool
    created_at: Instant | None = Field(None, description=f"{_CREATED_AT} {_NEW}")
