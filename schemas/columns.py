"""How a model turns a post's `features` into numbers. Part of the model card."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field


class NumberColumn(BaseModel):
    """Becomes `(value - centre) / scale`, after a signed `log(1 + value)` if `log` is set."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Literal["number"] = "number"
    name: str
    log: bool = False
    fill: float = Field(description="Stands for a missing value, after the logarithm.")
    centre: float
    scale: float = Field(gt=0)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)


class CategoryColumn(BaseModel):
    """Becomes one input for each known value. A missing or unknown value sets none of them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["category"] = "category"
    name: str
    values: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{self.name} = {value}" for value in self.values)


Column: TypeAlias = Annotated[NumberColumn | CategoryColumn, Field(discriminator="kind")]
