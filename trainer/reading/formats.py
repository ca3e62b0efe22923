"""Opens a file as a table, going by its content rather than its name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.compression import DAMAGE, open_bytes
from upstander.trainer.reading.grids import Cells, under_header
from upstander.trainer.reading.json_cells import with_json_cells
from upstander.trainer.reading.records import Record, of_records
from upstander.trainer.reading.table import Table, as_cell
from upstander.trainer.reading.text_files import open_text

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# 7-Zip, RAR, LZ4, gzip within another archive, and tar.
_OTHER_ARCHIVES = re.compile(
    rb'7z\xbc\xaf|Rar!\x1a|\x04"M\x18|\x1f\x8b|.{257}ustar[\0 ]', re.DOTALL
)
_OTHER_BINARIES = re.compile(rb"%PDF-|SQLite format|ARROW1|Obj\x01")


def require_file(path: Path) -> None:
    if not path.exists():
        raise UpstanderError(f"There is no file {path}; check the path.")
    if not path.is_file():
        raise UpstanderError(f"{path} is a folder or a pipe; name a saved file of posts.")


def open_table(path: Path, layout: Layout) -> Table:
    require_file(path)
    try:
        with open_bytes(path) as file:
            start = file.read(4096)
        if start.startswith(_PARQUET):
            table = of_records(lambda: _parquet_records(path), layout.named)
            return replace(table, place_is="record")
        if start.startswith(_WORKBOOKS):
            return _workbook(path, layout)
        if _OTHER_ARCHIVES.match(start):
            raise UpstanderError(
                f"{path} is an archive of a kind that isn't read; unpack it first."
            )
        if _OTHER_BINARIES.match(start):
            raise UpstanderError(
                f"{path} is in a format that isn't read; export it as CSV or JSON."
            )
        return open_text(path, start, layout)
    except (OSError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise UpstanderError(f"{path} can't be read ({reason}); check the file.") from None


def _parquet_records(path: Path) -> Iterator[tuple[int, Record]]:
    parquet = import_extra("pyarrow.parquet", "files")
    try:
        with open_bytes(path) as file:
            batches = parquet.ParquetFile(file).iter_batches(batch_size=2048)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from enumerate(records, start=1)
    except ValueError:
        raise UpstanderError(f"{path} is a damaged Parquet file; export it again.") from None


def _workbook(path: Path, layout: Layout) -> Table:
    calamine = import_extra("python_calamine", "files")
    try:
        with open_bytes(path) as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = {name: sheet(name) for name in book.sheet_names}
    except calamine.CalamineError:
        raise UpstanderError(
            f"{path} is not a workbook that can be opened; unpack it, or save it as .xlsx or .csv."
        ) from None
    filled = [name for name, sheet in sheets.items() if sheet.height > 1] or list(sheets)[:1]
    headed = [
        name
        for name in filled
        if names.any_usual(str(cell) for row in sheets[name].to_python(nrows=10) for cell in row)
    ]
    chosen = names.matches(list(sheets), layout.sheet) if layout.sheet else headed or filled
    if len(chosen) != 1:
        raise UpstanderError(
            f"{path} has the sheets {names.listed(filled)}; pick one with --sheet."
        )

    def grid() -> Iterator[Cells]:
        for line, values in enumerate(sheets[chosen[0]].iter_rows(), start=1):
            yield line, [value if type(value) is str else as_cell(value) for value in values]

    return with_json_cells(under_header(grid, layout.named), layout)
