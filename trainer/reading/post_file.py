"""A table's rows as posts, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

from upstander.schemas.card import ModelInfo
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import MAX_NAME_LENGTH, Post
from upstander.trainer.reading import names, roles
from upstander.trainer.reading.formats import open_table
from upstander.trainer.reading.layout import Layout
from upstander.trainer.reading.numbers import ValueColumn
from upstander.trainer.reading.times import TimeColumn

ALL_COLUMNS = "*"
_LINES_SHOWN = 3


@dataclass(frozen=True)
class PostBatch:
    """Parallel lists. `labels` holds each post's true classes, where labels were asked for."""

    posts: list[Post] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


class PostFile:
    """Opening checks the whole file, so a fault is raised before the first post is given.

    `features` are the columns that a model takes, under the model's names for them. `context` also
    reads each post's author, target, thread and time; where it is None, only if posts have a target
    or a thread. Without `needs_text`, a file may have no text.
    """

    def __init__(
        self,
        path: Path,
        layout: Layout | None = None,
        *,
        labelled: bool = False,
        features: Sequence[str] = (),
        context: bool | None = False,
        needs_text: bool = True,
    ) -> None:
        layout = layout or Layout()
        self._table = open_table(path, layout)
        self._indices = {column: place for place, column in enumerate(self._table.columns)}
        self._sample = sample = self._table.sample()
        self.text_column = roles.find_text(sample, layout, required=needs_text)
        self.labels = roles.find_labels(sample, layout, self.text_column) if labelled else None
        self._taken = {self.text_column, *(self.labels.columns if self.labels else ())}

        self._id = self._assign_column(layout.id, names.ID)
        self._weight = self._assign_column(layout.weight, names.WEIGHT)
        self._group = names.find(self._table.columns, layout.group) if layout.group else None
        self._people: dict[str, str | None] = {}
        self.time_column = None
        if context is not False:
            author = self._assign_column(layout.author, names.AUTHOR)
            # On its own, a column called "target" is more often a label than a person.
            target = self._assign_column(layout.target, names.TARGET if author else ())
            thread = self._assign_column(layout.thread, names.THREAD)
            self._people = {"author": author, "target": target, "thread": thread}
            if context or target or thread:
                self.time_column = self._assign_column(layout.time, names.TIME)
        self._features = {name: names.find(self._table.columns, name) for name in features}
        self._features |= {name: name for name in self.columns_for(layout.features)}

        comma = self._table.decimal_comma_likely
        valued = filter(None, (*self._features.values(), self._weight))
        self._values = {name: ValueColumn(name, decimal_comma_likely=comma) for name in valued}
        self._times = TimeColumn(self.time_column or "", layout.day_first)
        self.dropped: Counter[str] = Counter()
        self._dropped_lines: dict[str, list[int]] = {}
        self.rows = self._scan_rows()

    @classmethod
    def for_model(
        cls,
        path: Path,
        layout: Layout,
        model: ModelInfo,
        *,
        labelled: bool = False,
        context: bool | None = False,
    ) -> Self:
        """Open a file for what this model takes: its columns, and the text if it reads any."""
        return cls(
            path,
            layout,
            labelled=labelled,
            features=[column.name for column in model.columns],
            context=context,
            needs_text=model.reads_text,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels.classes if self.labels else ()

    @property
    def features(self) -> list[str]:
        return list(self._features)

    @property
    def has_targets(self) -> bool:
        """Whether posts have a target or a thread."""
        return bool(self._people.get("target") or self._people.get("thread"))

    @property
    def notes(self) -> list[str]:
        """Notes for the user on how the file was read. They are complete after one full read."""
        notes = [*self._table.notes, *([self.labels.description] if self.labels else [])]
        for reason, count in self.dropped.items():
            lines = ", ".join(map(str, self._dropped_lines[reason]))
            more = ", …" * (count > _LINES_SHOWN)
            notes.append(
                f"Left out {count:,} row{'s' * (count > 1)} {reason} (line {lines}{more})."
            )
        return notes

    def columns_for(self, patterns: Sequence[str]) -> list[str]:
        """The feature columns that these patterns ask for. The label's never are among them."""
        named = names.expand(self._table.columns, (p for p in patterns if p != ALL_COLUMNS))
        if ALL_COLUMNS in patterns:
            named += [n for n, cells in self._sample.items() if not roles.is_identifier(n, cells)]
        return [name for name in dict.fromkeys(named) if name not in self._taken]

    def batches(self, size: int = 2048) -> Iterator[PostBatch]:
        batch = PostBatch()
        for number, line, cells in self._valid_rows():
            if self.labels:
                classes = self.labels.read(self._label_cells(cells))
                if classes is None:
                    self._drop("with no label", line)
                    continue
                batch.labels.append(classes)
            batch.posts.append(self._post(number, cells))
            batch.weights.append(self._weight_of(cells, line))
            batch.groups.append(self._cell(cells, self._group))
            if len(batch.posts) == size:
                yield batch
                batch = PostBatch()
        if batch.posts:
            yield batch

    def _assign_column(self, given: str | None, usual: Sequence[str]) -> str | None:
        free = [column for column in self._table.columns if column not in self._taken]
        found = [names.find(self._table.columns, given)] if given else names.usual(free, usual)
        self._taken.update(found[:1])
        return found[0] if found else None

    def _scan_rows(self) -> int:
        """Pass every cell to its column's reader, and count the rows."""
        readers: dict[str, ValueColumn | TimeColumn] = dict(self._values)
        if self.time_column:
            readers[self.time_column] = self._times
        count, rows = 0, self._valid_rows()
        while chunk := [cells for _, _, cells in islice(rows, 4096)]:
            count += len(chunk)
            for column, reader in readers.items():
                reader.scan(dict.fromkeys(self._cell(cells, column) for cells in chunk))
            if self.labels:
                self.labels.scan({self._label_cells(cells) for cells in chunk})
        if not count:
            why = "".join(f" but {n} {reason}" for reason, n in self.dropped.most_common(1))
            raise UpstanderError(f"The file has no rows under its header{why}; export it again.")
        for reader in readers.values():
            reader.resolve()
        if self.labels:
            self.labels.resolve()
        return count

    def _valid_rows(self) -> Iterator[tuple[int, int, list[str]]]:
        """Each row that can be a post: its number, its line, and a cell for every column."""
        self.dropped.clear()
        self._dropped_lines.clear()
        width, text = len(self._indices), self.text_column
        for number, (line, cells) in enumerate(self._table.rows(), start=1):
            short = len(cells) < width
            cells += [""] * (width - len(cells))
            if any(cells[width:]):
                self._drop("with more cells than the header, as from an unquoted separator", line)
            elif cells == self._table.columns:
                self._drop("repeating the header", line)
            elif text and not self._cell(cells, text) and short:
                self._drop("ending before the text", line)
            elif not self._cell(cells, text) and cells[0].casefold() in ("total", "totals", "sum"):
                self._drop("of totals", line)
            else:
                yield number, line, cells

    def _drop(self, reason: str, line: int) -> None:
        self.dropped[reason] += 1
        if self.dropped[reason] <= _LINES_SHOWN:
            self._dropped_lines.setdefault(reason, []).append(line)

    def _cell(self, cells: list[str], column: str | None) -> str:
        return cells[self._indices[column]] if column else ""

    def _name(self, cells: list[str], column: str | None) -> str | None:
        """Ids with gaps between them come out of pandas as 7.0, which is still user 7."""
        cell = self._cell(cells, column)[:MAX_NAME_LENGTH]
        return (whole if (whole := cell.removesuffix(".0")).isdecimal() else cell) or None

    def _label_cells(self, cells: list[str]) -> tuple[str, ...]:
        return tuple(self._cell(cells, name) for name in self.labels.columns) if self.labels else ()

    def _post(self, number: int, cells: list[str]) -> Post:
        people = {role: self._name(cells, column) for role, column in self._people.items()}
        features = {
            name: self._values[column].read(self._cell(cells, column))
            for name, column in self._features.items()
        }
        time = self._times.read(self._cell(cells, self.time_column)) if self.time_column else None
        # JSON can hold half of a surrogate pair, which no UTF-8 output could.
        text = self._cell(cells, self.text_column).encode(errors="replace").decode()
        post_id = self._name(cells, self._id) or str(number)
        return Post(text=text, id=post_id, created_at=time, features=features or None, **people)

    def _weight_of(self, cells: list[str], line: int) -> float:
        if not self._weight:
            return 1.0
        weight = self._values[self._weight].read(self._cell(cells, self._weight))
        if not isinstance(weight, float) or weight <= 0:
            raise UpstanderError(f"The weight at line {line} is not a positive number; mend it.")
        return weight
