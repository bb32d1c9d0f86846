"""Reads a file of points: columns named x and y, or just two columns of numbers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry import Floats
from ..io.files import PathLike
from ..io.tables import DELIMITERS, Row, find_table, parse_number, read_text, split_rows
from .conics import PARAMETER_COUNT

_AXES = {"x": "x", "y": "y", "col": "x", "cols": "x", "column": "x", "row": "y", "rows": "y"}
_UNIT = re.compile(r"(?<=\w) ?[(\[][^,;()\[\]]*[)\]]")
_TAIL_LENGTH = 2000
"""Characters at the end of the file, which show its delimiter better than a title would."""
_TOTAL_TOLERANCE = 1e-4
"""Relative to a column's absolute sum: a total may be taken before the cells were rounded."""


class PointFile(NamedTuple):
    """The points (n, 2) of a file, and where they are in it."""

    points: Floats
    rows: list[int]
    """Each point's line in the file."""
    total_row: int | None
    """A last line that holds the columns' sums, and is no point."""


def read_points(path: PathLike) -> PointFile:
    """Read a point file. Raises InputError, naming the row, if it cannot be parsed."""
    text = read_text(path)
    rows = find_table(path, text, ("x", "y")) or _read_numeric_rows(Path(path), text)
    table = np.array([(row.get_number("x"), row.get_number("y"), row.line) for row in rows])
    if not len(table):
        raise InputError(f"{path}: no points; it needs two columns of numbers, x and y")
    points, lines = table[:, :2], table[:, 2].astype(int).tolist()
    if _has_total_row(points):
        return PointFile(points[:-1], lines[:-1], lines[-1])
    return PointFile(points, lines, None)


def _has_total_row(points: Floats) -> bool:
    """Decided by the values, since a spreadsheet labels the row in any language, or not at all."""
    others, last = points[:-1], points[-1]
    if (
        len(others) < PARAMETER_COUNT
        or (others.min(0) <= last).all() & (last <= others.max(0)).all()
    ):
        return False  # among the points, a sum may be chance; `find_outliers` judges it
    return bool((np.abs(others.sum(0) - last) <= _TOTAL_TOLERANCE * np.abs(others).sum(0)).all())


def _read_numeric_rows(path: Path, text: str) -> Iterator[Row]:
    """For a file that is no table with a header of `x` and `y`."""
    tail = text.rstrip()[-_TAIL_LENGTH:]
    delimiter = next((d for d in DELIMITERS if re.search(rf"\d\W*{re.escape(d)}\W*\d", tail)), " ")
    names: list[str] = []
    for line, cells in split_rows(path, text, delimiter):
        cells = [cell for cell in cells if cell]
        if not names and _is_point_row(cells, delimiter):
            names = _find_column_names(path, text.split("\n", line - 1)[:-1], len(cells))
        if names:
            row = Row(path, line, dict(zip(names, cells, strict=False)), delimiter)
            if len(cells) != len(names):
                expected = f"{len(names)} numbers, or a header that names x and y"
                raise row.make_error(f"expected {expected}; found {len(cells)}")
            yield row


def _is_point_row(cells: list[str], delimiter: str) -> bool:
    """False for a title or a header. Two cells with one number are a point with a typing error."""
    numbers = 0
    for cell in cells:
        try:
            parse_number(cell, delimiter)
            numbers += 1
        except ValueError:
            numbers += bool(re.fullmatch(r"[+-]?[\d.,]*\d", cell))  # ambiguous; `Row` will say so
    return numbers >= max(1, len(cells) - 1)


def _find_column_names(path: Path, above: list[str], count: int) -> list[str]:
    """The `count` columns, as the nearest line above that mentions both axes names them."""
    for number, line in reversed(list(enumerate(above, 1))):
        heading = _UNIT.sub("", line.rpartition(":")[2]).strip(f"#% {DELIMITERS}")
        cells = re.split(f"[{DELIMITERS}]", heading)
        axes = [_parse_axis_name(cell) for cell in (cells if len(cells) > 1 else heading.split())]
        if axes.count("x") == axes.count("y") == 1 and len(axes) == count:
            return axes
        if re.match(r"[^xy]*y[^xy]*x", "".join(re.findall(r"\b[xy]\b", heading.lower()))):
            problem = "it names y before x; head the columns x and y, in the order that they have"
            raise InputError(f"{path}, row {number}: {problem}")
    return ["x", "y"]


def _parse_axis_name(heading: str) -> str:
    """`x` or `y` for such headings as `pos_x`, `PointY`, `X1` and `row`; otherwise empty."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)
    axes = {_AXES[word.lower()] for word in words if word.lower() in _AXES}
    return axes.pop() if len(axes) == 1 else ""
