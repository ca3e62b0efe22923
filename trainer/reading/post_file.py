"""A table's rows as posts, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

from upstander.schemas.card import ModelInfo
from upstander.schemas.class_names import class_key
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.scoring.feeds.parts import DamagedPost, read_post
from upstander.trainer.reading import names
from upstander.trainer.reading.context_columns import ContextColumns
from upstander.trainer.reading.feature_columns import FeatureColumns
from upstander.trainer.reading.formats import open_table
from upstander.trainer.reading.label_cells import UNLABELLED, canonical, label_cell
from upstander.trainer.reading.label_columns import find_labels
from upstander.trainer.reading.layout import Layout
from upstander.trainer.reading.table import Row, as_cell
from upstander.trainer.reading.tally import Tally
from upstander.trainer.reading.text_columns import find_text
from upstander.trainer.reading.weights import WeightColumn

_DAMAGE = {
    "text": "Some characters can't be read in {rows}; if the letters look wrong, pass --encoding",
    "created_at": "Dropped the time of {rows}: it is bad, or needs --day-first or --month-first",
}


@dataclass(frozen=True)
class PostBatch:
    """Parallel lists. `labels` holds each post's true classes, where labels were asked for."""

    posts: list[Post] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


class PostFile:
    """Opening checks the whole file, so a fault is raised before the first post is given.

    `features` are the columns that a model takes, under the model's names for them, and a label
    that is one of its `known_classes` is spelt as the model spells it. `context` also reads each
    post's author, target, thread and time; where it is None, only if posts have a target or a
    thread. Without `needs_text`, a file may have no text.
    """

    def __init__(
        self,
        path: Path,
        layout: Layout | None = None,
        *,
        labelled: bool = False,
        features: Sequence[str] = (),
        known_classes: Sequence[str] = (),
        context: bool | None = False,
        needs_text: bool = True,
    ) -> None:
        layout = layout or Layout()
        self._table = table = open_table(path, layout)
        sample = table.sample()
        self._text = find_text(table, sample, layout, required=needs_text)
        self.text_columns = text = self._text.columns if self._text else []
        self.labels = find_labels(sample, layout, text) if labelled else None
        self._weight = WeightColumn(table, layout.weight)
        self._group = names.find(table.columns, layout.group) if layout.group else None
        taken = {*text, *(self.labels.columns if self.labels else ()), self._weight.column}
        first = "".join(text[:1])
        self._context = ContextColumns(table, sample, layout, first, taken, context=context)
        self._features = FeatureColumns(table, sample, self._context.taken)
        self._features.use([*features, *self._features.matching(layout.features)])

        self._tally = Tally(table.place_is)
        self.rows = self._scan_rows()
        if needs_text and not table.messages and not any(one for *_, one in self._valid_rows()):
            raise UpstanderError(
                f"The column {names.listed(text)} is empty; name another with --text-column."
            )
        known = {class_key(name): name for name in known_classes}
        own = self.labels.classes if self.labels else ()
        self._spelling = {name: known.get(class_key(name), name) for name in own}
        self._on_labels = self.labels.description if self.labels else ""

    @classmethod
    def for_model(
        cls,
        path: Path,
        layout: Layout,
        model: ModelInfo,
        *,
        labelled: bool | None = False,
        context: bool | None = False,
    ) -> Self:
        """Open a file for what this model takes: its columns, and the text if it reads any.

        Where `labelled` is None, labels are needed only if the user named them.
        """
        opened = partial(
            cls,
            path,
            layout,
            features=[column.name for column in model.columns],
            known_classes=model.classes,
            context=context,
            needs_text=model.reads_text,
        )
        try:
            file = opened(labelled=labelled is not False)
            if file.labels and not any(file.batches(1)):
                raise UpstanderError(
                    "No row has a label; name the right column with --label-column."
                )
        except UpstanderError as error:
            if labelled is not None or layout.labels or layout.benign or layout.label_rule:
                raise
            file = opened(labelled=False)
            file._on_labels = f"Going on without labels. {error}"
        return file

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self._spelling.values())

    @property
    def features(self) -> list[str]:
        return self._features.names

    @property
    def has_targets(self) -> bool:
        """Whether posts have a target or a thread."""
        return self._context.has_targets

    @property
    def time_column(self) -> str | None:
        return self._context.times.columns[0] if self._context.times else None

    @property
    def has_communities(self) -> bool:
        return "community" in self._context.of_part

    @property
    def notes(self) -> list[str]:
        """Notes for the user on how the file was read. They are complete after one full read."""
        text = self._text.note if self._text else ""
        return list(filter(None, [*self._table.notes, text, self._on_labels, *self._tally.notes()]))

    def columns_for(self, patterns: Sequence[str]) -> list[str]:
        """The feature columns that these patterns ask for."""
        return self._features.matching(patterns)

    def batches(self, size: int = 2048, *, unlabelled: bool = False) -> Iterator[PostBatch]:
        """With `unlabelled`, the rows that are otherwise left out for having no label."""
        batch = PostBatch()
        for number, row, text in self._valid_rows():
            classes = self._classes_of(row) if self.labels else ()
            if (classes is None) != unlabelled:
                continue
            if self.labels and classes is not None:
                batch.labels.append(classes)
            batch.posts.append(self._post(number, row, text))
            batch.weights.append(1.0 if unlabelled else self._weight.read(row))
            batch.groups.append(as_cell(row.values.get(self._group)) if self._group else "")
            if len(batch.posts) == size:
                yield batch
                batch = PostBatch()
        if batch.posts:
            yield batch

    def _scan_rows(self) -> int:
        """Pass every cell to its column's reader, and count the rows."""
        valued = list(self._features.readers.values())
        if self._weight.column:
            valued.append((self._weight.column, self._weight.reader))
        times, count, rows = self._context.times, 0, self._valid_rows()
        while chunk := [row.values for _, row, _ in islice(rows, 1024)]:
            count += len(chunk)
            for column, reader in valued:
                reader.scan(dict.fromkeys(as_cell(values.get(column)) for values in chunk))
            if times:
                times.scan(chunk)
            if self.labels:
                self.labels.scan(set(map(self._label_cells, chunk)))
        if not count:
            advice = "The file has no rows under its header that can be read; export it again."
            raise UpstanderError(" ".join([advice, *self._tally.notes()]))
        for column_reader in (*(reader for _, reader in valued), times, self.labels):
            if column_reader:
                column_reader.resolve()
        return count

    def _valid_rows(self) -> Iterator[tuple[int, Row, str]]:
        """Each row that can be a post, with its number and its text."""
        self._tally = Tally(self._table.place_is)
        for number, row in enumerate(self._table.rows(), start=1):
            text = self._text.read(row.values) if self._text else ""
            if row.fault:
                self._leave_out(row, row.fault)
            elif text is None:
                self._leave_out(row, "with no text")
            elif not text and self._is_totals(row):
                self._leave_out(row, "of totals")
            else:
                if row.remark:
                    self._tally.add(row.remark, row.place)
                yield number, row, text

    def _is_totals(self, row: Row) -> bool:
        first = as_cell(row.values.get(self._table.columns[0]))
        return not self._table.typed and first.casefold() in ("total", "totals", "sum")

    def _leave_out(self, row: Row, reason: str) -> None:
        self._tally.add(f"Left out {{rows}} {reason}", row.place)

    def _label_cells(self, values: Mapping[str, object]) -> tuple[str, ...]:
        columns = self.labels.columns if self.labels else ()
        return tuple(label_cell(values.get(column), column) for column in columns)

    def _classes_of(self, row: Row) -> tuple[str, ...] | None:
        cells = self._label_cells(row.values)
        if self.labels and (classes := self.labels.read(cells)) is not None:
            return tuple(self._spelling[name] for name in classes)
        marked = UNLABELLED in map(canonical, cells)
        self._leave_out(row, "labelled -1" if marked else "with no label")
        return None

    def _post(self, number: int, row: Row, text: str) -> Post:
        parts = self._context.read(row.values)
        post = read_post(parts | {"text": text, "features": self._features.read(row.values)})
        # Beside real ids, a bare number could repeat one of them.
        post.id = post.id or (f"row-{number}" if "id" in parts else str(number))
        for part in sorted(post.dropped) if isinstance(post, DamagedPost) else ():
            unusable = f"Dropped a value of {part!r} that can't be used, in {{rows}}"
            self._tally.add(_DAMAGE.get(part, unusable), row.place)
        return post
