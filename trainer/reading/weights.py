"""The column that says how many posts each row stands for."""

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names
from upstander.trainer.reading.numbers import ValueColumn
from upstander.trainer.reading.table import Rows, Table


class WeightColumn:
    """In a file with no such column, each row stands for one post."""

    def __init__(self, table: Table, given: str | None) -> None:
        usual = names.usual(table.columns, names.WEIGHT)
        self.column = names.find(table.columns, given) if given else next(iter(usual), "")
        self.reader = ValueColumn(self.column, decimal_comma_likely=table.decimal_comma_likely)
        self._place_is = table.place_is

    def read(self, rows: Rows) -> list[float]:
        if not self.column:
            return [1.0] * len(rows)
        weights = self.reader.read(rows.cells(self.column))
        return list(map(self._checked, weights, rows.places))

    def _checked(self, weight: object, place: int) -> float:
        if not isinstance(weight, float) or weight <= 0:
            raise UpstanderError(
                f"The weight at {self._place_is} {place} is not a positive number; mend it."
            )
        return weight
