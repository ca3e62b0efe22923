"""The settings of the torch networks. Their defaults are the two-stage MLP's."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

Dropout = Annotated[float, Field(ge=0, lt=1)]

ONE_STAGE: dict[str, Any] = {"first_epochs": 0, "freeze": False, "learning_rate": 1e-3}
SHALLOW: dict[str, Any] = {"hidden": (64,)}
FUSION = ONE_STAGE | {
    "dropout": (0.25, 0.25, 0.5),
    "batch": 256,
    "epochs": 50,
    "weight_decay": 0,
    "class_weights": False,
    "keep_best": "loss",
    "patience": 5,
}


class NetworkSettings(BaseModel):
    """The first stage fits a class-balanced subset. The second, or only, stage fits every row."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    hidden: tuple[PositiveInt, ...] = Field((128, 64, 32), min_length=1)
    dropout: Dropout | tuple[Dropout, ...] = 0.3
    batch: PositiveInt = 16
    weight_decay: float = Field(1e-5, ge=0)
    first_epochs: int = Field(10, ge=0)
    first_learning_rate: float = Field(1e-3, gt=0)
    subset: PositiveInt | None = Field(None, description="Rows of each class in the first stage.")
    freeze: bool = Field(True, description="Leave only the last layer to the second stage.")
    class_weights: bool = True
    epochs: PositiveInt = 20
    learning_rate: float = Field(1e-4, gt=0)
    keep_best: Literal["recall", "loss"] = "recall"
    patience: PositiveInt | None = Field(
        None, description="Stop after this many epochs of no gain."
    )

    @property
    def dropouts(self) -> tuple[float, ...]:
        given = self.dropout
        return given if isinstance(given, tuple) else (given,) * len(self.hidden)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if len(self.dropouts) != len(self.hidden):
            raise ValueError("dropout is one number, or one for each hidden layer")
        if self.freeze and not self.first_epochs:
            raise ValueError("freezing needs a first stage, or the hidden layers never learn")
        return self
