"""A file's bytes, unpacked as they are read."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)

_BZIP2 = re.compile(rb"BZh[1-9]1AY")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # a workbook is a zip archive too
# Reddit's archives need it.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\x1f\x8b"):
        return cast("IO[bytes]", gzip.open(path))
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        return cast("IO[bytes]", zstd.ZstdFile(path, options=_LONG_WINDOW))
    if start.startswith(b"\xfd7zXZ"):
        return lzma.open(path)
    if _BZIP2.match(start):
        return bz2.open(path)
    if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        return _only_member(path)
    return path.open("rb")


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden twin of each file.
        members = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
        if _WORKBOOK_PARTS.intersection(members):
            return path.open("rb")
        if len(members) != 1:
            held = names.listed(members) or "no file"
            raise UpstanderError(f"{path} holds {held}; unpack it, and name one file.")
        try:
            return archive.open(members[0])
        except RuntimeError:  # a password, or a method that Python lacks
            raise UpstanderError(f"{path} can't be opened here; unpack it first.") from None
