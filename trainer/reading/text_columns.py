"""Which columns hold the posts' text, and reading it from a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.parts import NoText, read_post
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.json_cells import parse_cell, text_inside
from upstander.trainer.reading.table import Rows, Table, as_cell

# Twitter cuts `text` short, and keeps the whole of it in one of these.
_WHOLE_TEXT = (
    *("retweetedstatusextendedtweetfulltext", "extendedtweetfulltext"),
    *("notetweettext", "fulltext"),
)


@dataclass(frozen=True)
class TextColumns:
    """Several columns are joined by a line break. Where one of `whole` is longer, it is used."""

    columns: list[str]
    whole: list[str] = field(default_factory=list)
    as_feed: bool = False
    note: str = ""

    def read(self, rows: Rows) -> list[str | None]:
        """None for a row that has no text, not even an empty one."""
        texts, *more = map(rows.values, self.columns)
        if more or set(map(type, texts)) != {str}:
            texts = [self._joined(list(pieces)) for pieces in zip(texts, *more, strict=True)]
        for column in self.whole:
            texts = list(map(_longer, texts, rows.values(column)))
        return texts

    def _joined(self, pieces: list[object]) -> str | None:
        if len(pieces) == 1 and isinstance(pieces[0], str):
            return pieces[0]
        try:
            return read_post({"text": pieces if self.as_feed else list(map(_plain, pieces))}).text
        except NoText:
            return None


def find_text(
    table: Table, sample: Mapping[str, Sequence[str]], layout: Layout, *, required: bool
) -> TextColumns | None:
    if layout.text:
        return TextColumns(names.expand(table.columns, [layout.text]), as_feed=table.messages)
    texts = {
        column: [text_inside(parse_cell(cell) or cell) for cell in cells]
        for column, cells in sample.items()
        if column not in table.objects
    }
    prose = [column for column, cells in texts.items() if _is_prose(cells)]
    column = "text" if "text" in texts else _likeliest(texts, prose, required=required)
    if column is None:
        return None
    whole = names.usual([c for c in texts if c != column], _WHOLE_TEXT, beside=column)
    note = ""
    if names.key(names.leaf(column)) != "text":
        others = [other for other in prose if other not in (column, *whole)]
        note = f"The text is in {names.listed([column])}."
        if others:
            note += (
                f" Sentences are also in {names.listed(others)}; --text-column can join several."
            )
    return TextColumns([column], whole, table.messages, note)


def _likeliest(
    sample: Mapping[str, Sequence[str]], prose: list[str], *, required: bool
) -> str | None:
    named = [column for column in sample if names.key(names.leaf(column)) in names.TEXT]
    named = names.usual(sample, names.TEXT) or names.shallowest(named)
    plainest = [column for column in named if names.key(names.leaf(column)) == "text"]
    textual = [column for column in named if required and not numbers.are_numbers(sample[column])]
    candidates = plainest or [column for column in named if column in prose] or prose or textual
    if len(candidates) == 1:
        return candidates[0]
    if not required:
        return None
    if candidates:
        raise UpstanderError(
            f"The text could be in {names.listed(candidates, 'or')}; name it with --text-column, "
            "or join several with commas."
        )
    raise UpstanderError(
        f"None of {names.listed(sample)} looks like the posts' text; name it with --text-column "
        "(a questionnaire needs a recipe without text, such as survey-two-stage)."
    )


def _is_prose(cells: Sequence[str]) -> bool:
    """Mostly different values of several words, which dates and categories are not."""
    textual = {
        cell for cell in cells if " " in cell and sum(map(str.isalpha, cell)) > len(cell) / 2
    }
    return len(textual) > len(cells) / 3


def _longer(text: str | None, whole: object) -> str | None:
    return whole if isinstance(whole, str) and len(whole) > len(text or "") else text


def _plain(value: object) -> str | None:
    if isinstance(value, list | dict):
        return text_inside(value) or None
    return None if value is None else as_cell(value)
