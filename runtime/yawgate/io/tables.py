"""Reads CSV files as spreadsheets save them: any delimiter, title rows, decimal commas."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, describe_error
from .files import PathLike

MAX_BYTES = 256_000_000
"""Several million rows. A larger file is a video named by mistake."""
_MAX_HEADER_OFFSET = 20_000
"""Characters: room for any title and notes above a header, and quick to try with each delimiter."""
DELIMITERS = "\t;,|"
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "°": None})


def read_text(path: PathLike) -> str:
    """Return a UTF-8 file's text. Raises InputError if it is unreadable or over `MAX_BYTES`."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (CSV UTF-8)") from None
    except OSError as error:
        raise InputError(f"{path}: {describe_error(error)}") from error


def split_rows(path: PathLike, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and trimmed cells of each row that is neither empty nor a # comment."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}") from error


def parse_number(cell: str, delimiter: str) -> float:
    """Parse a number in any locale. Raises ValueError, whose text follows the cell in a message."""
    if "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    cell = cell.translate(_TYPOGRAPHY).strip()
    if delimiter != ";" and _THOUSANDS_OR_DECIMAL.fullmatch(cell):
        raise ValueError("could hold a decimal comma or a thousands separator; use a point")
    grouped = _GROUPED.fullmatch(cell)
    if grouped and (grouped[2] or grouped[3] or grouped[1] not in ".,"):
        cell = cell.replace(grouped[1], "")
    try:
        return float(cell.replace(",", ".").replace("_", "?"))
    except ValueError:
        raise ValueError("is not a number") from None


def normalize_column_name(cell: str) -> str:
    """Return a heading without its case or unit: `Yaw (deg)` is `yaw`."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", cell).strip("#: ").lower()


@dataclass(frozen=True, slots=True)
class Row:
    """A table's row. Its getters raise InputError, with the file, the line and the column."""

    path: Path
    line: int
    cells: dict[str, str]
    delimiter: str

    def make_error(self, problem: object) -> InputError:
        return InputError(f"{self.path}, row {self.line}: {problem}")

    def get(self, column: str) -> str:
        return self.cells.get(column, "")

    def get_text(self, column: str) -> str:
        if not self.get(column):
            raise self.make_error(f"{column} is empty")
        return self.cells[column]

    def get_number(self, column: str) -> float:
        cell = self.get_text(column)
        try:
            value = parse_number(cell, self.delimiter)
        except ValueError as problem:
            raise self.make_error(f"{column} {cell!r} {problem}") from None
        if not math.isfinite(value):
            raise self.make_error(f"{column} {cell!r} is non-finite")
        return value


def find_table(path: PathLike, text: str, required: Sequence[str]) -> Iterator[Row] | None:
    """Return the rows under the first header that has every required column, if there is one."""
    for delimiter in DELIMITERS:
        for line, cells in split_rows(path, text[:_MAX_HEADER_OFFSET], delimiter):
            header = [normalize_column_name(cell) for cell in cells]
            if set(required) <= set(header):
                return _read_rows(Path(path), text, delimiter, line, header)
    return None


def _read_rows(
    path: Path, text: str, delimiter: str, header_line: int, header: list[str]
) -> Iterator[Row]:
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path}, row {header_line}: two columns are named {name!r}")
    for line, cells in split_rows(path, text, delimiter):
        if line > header_line and [cell.lower() for cell in cells] != header:
            row = Row(path, line, dict(zip(header, cells, strict=False)), delimiter)
            if any(cells[len(header) :]):
                raise row.make_error("more cells than the header has; is a decimal comma unquoted?")
            yield row
