"""The columns that are further inputs of a model."""

from collections.abc import Collection, Mapping, Sequence

from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.numbers import ValueColumn
from upstander.trainer.reading.records import FEATURES
from upstander.trainer.reading.table import Rows, Table

ALL_COLUMNS = "*"
OWN_FEATURES = f"{FEATURES}.*"  # those in a post's `features`, if the file has any

_MAX_CATEGORIES = 30


class FeatureColumns:
    """The keys of a post's `features` keep their own names, and are read as a feed reads them."""

    def __init__(
        self, table: Table, sample: Mapping[str, Sequence[str]], taken: Collection[str]
    ) -> None:
        self._table, self._sample, self._taken = table, sample, taken
        plain = [c for c in table.columns if c not in table.objects and c != FEATURES]
        self._own = {_name_of(column): column for column in plain if _name_of(column) != column}
        self._column_of = {_name_of(column): column for column in plain} | self._own
        self.names: list[str] = []
        self.readers: dict[str, tuple[str, ValueColumn]] = {}  # by name: its column, and reader

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """The names that these patterns ask for. The label's are never among them."""
        given = [_name_of(p) for p in patterns if p not in (ALL_COLUMNS, OWN_FEATURES)]
        found = names.expand(list(self._column_of), given)
        if OWN_FEATURES in patterns:
            found += self._own
        if ALL_COLUMNS in patterns:
            columns = self._column_of.items()
            found += [name for name, c in columns if not _is_identifier(name, self._sample[c])]
        return [name for name in dict.fromkeys(found) if self._column_of[name] not in self._taken]

    def use(self, wanted: Sequence[str]) -> None:
        for name in wanted:
            column = self._column_of[names.find(list(self._column_of), _name_of(name))]
            if name not in self.names:
                self.names.append(name)
            if not (FEATURES in self._table.columns and self._own.get(name) == column):
                comma = self._table.decimal_comma_likely
                self.readers[name] = column, ValueColumn(column, decimal_comma_likely=comma)

    def read(self, rows: Rows) -> list[object]:
        own = rows.values(FEATURES)
        if not self.names:
            return own if self._table.messages else [o if type(o) is dict else None for o in own]
        absent = dict.fromkeys(self.names)
        features = [absent | (one if isinstance(one, dict) else {}) for one in own]
        for name, (column, reader) in self.readers.items():
            for one, value in zip(features, reader.read(rows.cells(column)), strict=True):
                one[name] = value
        return list(features)


def _name_of(column: str) -> str:
    return column.removeprefix(f"{FEATURES}.")


def _is_identifier(column: str, cells: Sequence[str]) -> bool:
    """A row number or a name, which tells a model nothing that holds for other rows."""
    if column.startswith("(unnamed") or names.key(column) in (*names.ID, "record", "index", "row"):
        return True
    if column.casefold().endswith(("_id", " id", ".id")) or column.endswith("Id"):
        return True
    return not numbers.are_numbers(cells) and len(set(cells)) > max(_MAX_CATEGORIES, len(cells) / 2)
