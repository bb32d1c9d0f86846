"""Reads and checks the two training formats, `labels.csv` and `sequences.csv`."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from yawgate.bulk.files import IMAGE_SUFFIXES
from yawgate.errors import InputError
from yawgate.geometry import Box, wrap_angle
from yawgate.io.tables import Row, find_table, read_text
from yawgate.io.video import VIDEO_SUFFIXES

LABEL_COLUMNS = ("image", "person", "yaw")
KEY_VIEWS = {"front": 0.0, "right": 90.0, "back": 180.0, "left": -90.0}
SEQUENCE_COLUMNS = ("video", "person", *KEY_VIEWS)
_SPLITS = {"": "train", "train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a training table. `person` is normalized for comparison."""

    row: Row
    path: Path
    person: str
    split: str
    """`train`, `val` or `test`. Only train rows are ever fitted on."""
    tags: tuple[str, ...]

    @contextmanager
    def attribute_errors(self) -> Iterator[None]:
        """Prefix an InputError that the block raises with this entry's table and row."""
        try:
            yield
        except InputError as error:
            raise self.row.make_error(error) from None


@dataclass(frozen=True, slots=True)
class Label(Entry):
    """One head in a photo."""

    yaw: float
    pitch: float | None
    box: Box | None


@dataclass(frozen=True, slots=True)
class Turn(Entry):
    """One person's turn on video. `keyframes` maps the names of key views to frames."""

    keyframes: dict[str, int]
    direction: int
    """+1 if the nose goes to image right first, else -1."""
    end: int | None
    """The frame at which the person faces the front again, if the table gives it."""


def read_entries(paths: Iterable[Path]) -> list[Entry]:
    """Read tables of either format. Raises InputError, which names the file and the row."""
    entries: list[Entry] = []
    for path in paths:
        _check_is_table(path)
        text = read_text(path)
        found: list[Entry]
        if rows := find_table(path, text, LABEL_COLUMNS):
            found = [_parse_label(row) for row in rows]
        elif rows := find_table(path, text, SEQUENCE_COLUMNS[:3]):
            found = [_parse_turn(row) for row in rows]
        else:
            raise InputError(
                f"{path}: no header with the columns {', '.join(LABEL_COLUMNS)} "
                f"or {', '.join(SEQUENCE_COLUMNS)}"
            )
        if not found:
            raise InputError(f"{path}: no rows under the header")
        entries += found
    for file, entry in {entry.path: entry for entry in reversed(entries)}.items():
        if not file.is_file():
            raise entry.row.make_error(f"{file} does not exist")
    trained = {entry.person for entry in entries if entry.split == "train"}
    for entry in entries:
        if entry.split != "train" and entry.person in trained:
            both = f"{entry.person} is in both train and {entry.split}"
            raise entry.row.make_error(f"{both}; split by person")
    return entries


def read_table(path: Path, *columns: str) -> list[Row]:
    """Return the rows of a CSV file. Raises InputError if its header lacks one of `columns`."""
    rows = find_table(path, read_text(path), columns)
    if rows is None:
        raise InputError(f"{path}: no header with the columns {', '.join(columns)}")
    return list(rows)


def read_training_entries(paths: Iterable[Path]) -> list[Entry]:
    """Return the train rows of the tables. Raises InputError if there are none."""
    entries = [entry for entry in read_entries(paths) if entry.split == "train"]
    if not entries:
        raise InputError("every row is a test or val row, so there is nothing to train on")
    return entries


def parse_split(row: Row) -> str:
    """Return `train`, `val` or `test`. An empty cell is `train`."""
    try:
        return _SPLITS[row.get("split").lower()]
    except KeyError:
        raise row.make_error(f"split {row.get('split')!r} is not train, val or test") from None


def parse_path(row: Row, column: str) -> Path:
    """Return the path in `column`, which is relative to the table."""
    return row.path.parent / row.get_text(column).replace("\\", "/")


def _check_is_table(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        raise InputError(f"{path}: a video, not a table; yawgate-train label makes a table of it")
    if path.is_dir() or suffix in IMAGE_SUFFIXES or suffix == ".onnx":
        kind = "a directory" if path.is_dir() else "a model" if suffix == ".onnx" else "an image"
        raise InputError(f"{path}: {kind}, not a table; give a labels.csv or a sequences.csv")


def _parse_common_cells(row: Row, file_column: str) -> tuple[Row, Path, str, str, tuple[str, ...]]:
    # Case, normal form and invisible characters must not make two people of one name.
    name = " ".join(unicodedata.normalize("NFD", row.get_text("person")).casefold().split())
    person = unicodedata.normalize("NFC", "".join(filter(str.isprintable, name)))
    tags = tuple(row.get("tags").lower().split())
    return row, parse_path(row, file_column), person, parse_split(row), tags


def _parse_angle(row: Row, column: str) -> float:
    angle = row.get_number(column)
    if not -180 <= angle <= 360:
        raise row.make_error(f"{column} {angle:g} is not from -180 to 180, or from 0 to 360")
    return wrap_angle(angle)


def _parse_label(row: Row) -> Label:
    pitch = _parse_angle(row, "pitch") if row.get("pitch") else None
    if pitch is not None and abs(pitch) > 90:
        raise row.make_error(f"pitch {row.get('pitch')} is not within 90 degrees of level")
    box = None
    if any(map(row.get, "xywh")):
        numbers = [row.get_number(column) for column in "xywh"]
        try:
            box = Box.from_values(numbers)
        except InputError as problem:
            raise row.make_error(problem) from None
    return Label(*_parse_common_cells(row, "image"), _parse_angle(row, "yaw"), pitch, box)


def _parse_frame(row: Row, column: str) -> int:
    frame = row.get_number(column)
    if frame < 0 or not frame.is_integer():
        raise row.make_error(f"{column} {row.get(column)} is not a frame number (0, 1, 2, ...)")
    return int(frame)


def _parse_turn(row: Row) -> Turn:
    front_only = bool(row.get("direction")) and not any(map(row.get, ("right", "back", "left")))
    keyframes = {view: _parse_frame(row, view) for view in (["front"] if front_only else KEY_VIEWS)}
    end = _parse_frame(row, "end") if row.get("end") else None
    if end is not None and end <= max(keyframes.values()):
        raise row.make_error("keyframes out of order: end must come after the others")
    if front_only:
        direction = {"right": 1, "left": -1}.get(row.get("direction").lower())
        if direction is None:
            raise row.make_error(f"direction {row.get('direction')!r} is neither right nor left")
    else:
        front, right, back, left = keyframes.values()
        direction = 1 if front < right < back < left else -1
        if direction < 0 and not front < left < back < right:
            raise row.make_error(
                "keyframes out of order: a turn goes front, right, back, left "
                "or front, left, back, right"
            )
    return Turn(*_parse_common_cells(row, "video"), keyframes, direction, end)
