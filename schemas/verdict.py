"""What a moderator says of a post."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from upstander.schemas.classes import classes_named
from upstander.schemas.post import Name

ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
ClassNames = Annotated[list[ClassName], Field(max_length=100), AfterValidator(classes_named)]


class Verdict(BaseModel):
    """Names a decision by `id`, or a post's latest by `post_id`. A later verdict replaces it."""

    model_config = ConfigDict(hide_input_in_errors=True)

    format: Literal[1] = 1
    id: Name | None = Field(None, description="The id of a flag or an audit.")
    post_id: Name | None = Field(None, description="Used where there is no `id`.")
    source: Name | None = Field(None, description="The post's topic, if two can share a `post_id`.")
    reviewer: Name | None = Field(None, description="Who gave the verdict.")
    classes: ClassNames = Field(
        [],
        description="The kinds of abuse in the post, and a class such as `self_harm` if its writer "
        'may need help. An empty list, or a word such as "none", says that it is harmless.',
    )
    withdrawn: bool = Field(
        False,
        exclude_if=lambda withdrawn: not withdrawn,
        description="Takes back the earlier verdicts, so that the post waits for review again.",
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_classes(cls, fields: Any) -> Any:
        # {"class": "insult"} must not pass for "not abusive".
        if (
            isinstance(fields, dict)
            and "classes" not in fields
            and fields.keys() - cls.model_fields
        ):
            raise ValueError("a verdict with fields of your own needs `classes`, even if empty")
        return fields

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.id and not self.post_id:
            raise ValueError("a verdict needs an `id` or a `post_id`")
        if self.withdrawn and self.classes:
            raise ValueError("a verdict that is `withdrawn` has no `classes`")
        return self
