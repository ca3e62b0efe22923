"""The column that says how many posts each row stands for."""

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names
from upstander.trainer.reading.numbers import ValueColumn
from upstander.trainer.reading.table import Row, Table, as_cell


class WeightColumn:
    """In a file with no such column, each row stands for one post."""

    def __init__(self, table: Table, given: str | None) -> None:
        usual = names.usual(table.columns, names.WEIGHT)
        self.column = names.find(table.columns, given) if given else next(iter(usual), "")
        self.reader = ValueColumn(self.column, decimal_comma_likely=table.decimal_comma_likely)
        self._place_is = table.place_is

    def read(self, row: Row) -> float:
        weight = self.reader.read(as_cell(row.values.get(self.column))) if self.column else 1.0
        if not isinstance(weight, float) or weight <= 0:
            raise UpstanderError(
                f"The weight at {self._place_is} {row.place} is not a positive number; mend it."
            )
        return weight
