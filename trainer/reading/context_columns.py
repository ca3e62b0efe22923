"""Which columns say who wrote a post, to whom, where and when."""

from collections.abc import Collection, Mapping, Sequence

from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.table import Rows, Table
from upstander.trainer.reading.times import TimeColumns, with_other_half


class ContextColumns:
    """The id and the community are always read. `context` is as in `PostFile`."""

    def __init__(
        self,
        table: Table,
        sample: Mapping[str, Sequence[str]],
        layout: Layout,
        text: str,
        taken: Collection[str],
        *,
        context: bool | None,
    ) -> None:
        self._table, self._text = table, text
        self.taken = set(taken)
        self.of_part: dict[str, str] = {}
        self.times: TimeColumns | None = None
        self._assign("id", layout.id, names.ID)
        self._assign("community", layout.community, names.COMMUNITY)
        if context is False:
            return
        self._assign("author", layout.author, names.AUTHOR)
        # On its own, a column called "target" is more often a label than a person.
        if layout.target or "author" in self.of_part or (context and table.messages):
            self._assign("target", layout.target, names.TARGET)
            self._assign("other_targets", None, names.OTHER_TARGETS)
        self._assign("thread", layout.thread, names.THREAD)
        if context or self.has_targets:
            self._assign_times(sample, layout)

    @property
    def has_targets(self) -> bool:
        return "target" in self.of_part or "thread" in self.of_part

    def read(self, rows: Rows) -> dict[str, list[object]]:
        """Each part's values, for `read_post`."""
        parts = {part: self._names(rows.values(column)) for part, column in self.of_part.items()}
        return parts | {"created_at": self.times.read(rows)} if self.times else parts

    def _names(self, values: list[object]) -> list[object]:
        if self._table.typed:
            return values
        # Ids with gaps between them come out of pandas as 7.0, which is still user 7.
        return [
            one[:-2] if type(one) is str and one.endswith(".0") and one[:-2].isdecimal() else one
            for one in values
        ]

    def _assign(self, part: str, given: str | None, usual: Sequence[str]) -> None:
        found = [names.find(self._table.columns, given)] if given else self._usual(part, usual)
        if found:
            self.of_part[part] = found[0]
            if part != "community":  # a model may take it as an input too
                self.taken.add(found[0])

    def _assign_times(self, sample: Mapping[str, Sequence[str]], layout: Layout) -> None:
        given = names.expand(self._table.columns, filter(None, [layout.time]))
        columns = given or self._usual("created_at", names.TIME)[:1]
        if len(columns) == 1:
            columns = with_other_half(columns[0], sample)
        if columns:
            lenient = self._table.messages and not given
            self.times = TimeColumns(columns, layout.day_first, lenient=lenient)
            self.taken.update(columns)

    def _usual(self, part: str, usual: Sequence[str]) -> list[str]:
        free = [column for column in self._table.columns if column not in self.taken]
        if self._table.messages and part in free:
            return [part]
        plain = [column for column in free if column not in self._table.objects]
        return names.usual(plain, usual, beside=self._text)
