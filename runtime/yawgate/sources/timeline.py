"""Joins a recorder's consecutive video files into timelines."""

import logging
import os
import re
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ..errors import InputError
from ..io.demuxer import Demuxer, open_video_file
from ..io.files import PathLike
from ..io.video import VIDEO_SUFFIXES, Frame
from .base import NoFrame, Source
from .recording import read_recording

logger = logging.getLogger(__name__)

_MAX_GAP_S = 2.0
"""Between consecutive segments. Creation times are in whole seconds, and recorders lose frames."""
_MIN_YEAR = 2001
"""An earlier creation time comes from a clock that was never set."""
_MAX_COUNTER = 100_000
"""A larger number in a file's name is a time, which does not step by one."""


@dataclass(frozen=True)
class Segment:
    """One video file.

    Attributes:
        path: The file.
        creation_time: When it starts, if its metadata says so.
        duration: In seconds.
        frame_interval: In seconds.
        size: Width and height, in stored pixels.
    """

    path: Path
    creation_time: datetime | None
    duration: float
    frame_interval: float
    size: tuple[int, int]

    @classmethod
    def from_file(cls, path: PathLike) -> "Segment":
        """Read a file's metadata. Raises InputError if it is no video."""
        with open_video_file(path) as demuxer:
            stream, interval = demuxer.stream, demuxer.frame_interval
            if stream.duration and stream.time_base:
                duration = float(stream.duration * stream.time_base)
            elif demuxer.container.duration:
                duration = demuxer.container.duration / 1e6
            else:
                duration = interval * sum(bool(packet.size) for packet in demuxer.read_packets())
            size = demuxer.codec.width, demuxer.codec.height
            return cls(Path(path), _parse_creation_time(demuxer), duration, interval, size)


class Timeline(Source):
    """Consecutive segments as one recording, whose times and frame numbers run on.

    Attributes:
        segments: In order.
        start_time: The date and time at 0 s, if it is known.
        duration: The expected length, in seconds.
        errors: One message for each segment that could not be read to its end.
    """

    def __init__(
        self, segments: list[Segment], start_time: datetime | None, aspect: float | None = None
    ) -> None:
        super().__init__(str(segments[0].path))
        self.segments, self.start_time, self._aspect = segments, start_time, aspect
        self.duration = sum(segment.duration for segment in segments)
        self.errors: list[str] = []
        self._offsets: list[float] = []  # of the segments that have been reached

    def locate(self, time: float) -> tuple[Path, float]:
        """Return the file that holds `time`, which has been read, and the seconds into it."""
        index = max(0, bisect_right(self._offsets, time) - 1)
        return self.segments[index].path, time - (self._offsets[index] if self._offsets else 0)

    def _read_items(self) -> Generator[Frame | NoFrame, None, None]:
        end, frame_count, first = 0.0, 0, self.segments[0]
        for segment in self.segments:
            offset, first_number = end, frame_count
            if segment.creation_time and first.creation_time:
                stated = (segment.creation_time - first.creation_time).total_seconds()
                offset = stated if stated - end > _MAX_GAP_S / 2 else end  # lost frames add up
            self._offsets.append(offset)
            try:
                for frame in read_recording(segment.path, self._aspect, self.is_idle):
                    time, number = offset + frame.time, first_number + frame.number
                    end, frame_count = time + segment.frame_interval, number + 1
                    yield frame._replace(time=time, number=number)
            except InputError as error:
                logger.warning("%s", error)
                self.errors.append(str(error))
                end = max(end, offset + segment.duration)


def find_timelines(
    paths: Iterable[PathLike],
    start: datetime | None = None,
    aspect: float | None = None,
    errors: list[str] | None = None,
) -> list[Timeline]:
    """Group video files into timelines, in order of time, or else of name.

    A file continues another of the same frame size if its creation time is that one's end.
    Files without a creation time of their own continue each other if their names count up.

    Args:
        paths: Files, and directories, which are searched with their subdirectories.
        start: When the first timeline starts. It shifts the others' creation times by as much,
            and timelines without one follow each other.
        aspect: The frames' true width over their height.
        errors: Receives a message for each unreadable file. These are also logged.

    Raises:
        InputError: There is no readable video.
    """
    segments, messages = [], []
    for path in dict.fromkeys(_list_files(paths)):
        try:
            segments.append(Segment.from_file(path))
        except InputError as error:
            messages.append(str(error))
    if not segments:
        raise InputError(messages[0] if messages else "no video file was found")
    for message in messages:
        logger.warning("%s", message)
    if errors is not None:
        errors += messages

    timelines: list[Timeline] = []
    first_time = None
    for group in _group_segments(segments):
        start_time = group[0].creation_time
        first_time = first_time or start_time
        if start and start_time and first_time:
            start_time = start + (start_time - first_time)
        elif start and timelines:
            start_time = (timelines[-1].start_time or start) + timedelta(0, timelines[-1].duration)
        timelines.append(Timeline(group, start_time or start, aspect))
    return timelines


def _list_files(paths: Iterable[PathLike]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
        for directory, subdirectories, names in os.walk(path):
            subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
            for name in names:
                if Path(name).suffix.lower() in VIDEO_SUFFIXES and not name.startswith("."):
                    yield Path(directory, name)


def _group_segments(segments: list[Segment]) -> list[list[Segment]]:
    """Several cameras' files may interleave, so each series of names has its own last group."""
    latest = datetime.max.replace(tzinfo=UTC)
    segments.sort(key=lambda segment: (segment.creation_time or latest, _split_name(segment.path)))
    groups: list[list[Segment]] = []
    last_groups: dict[object, list[Segment]] = {}
    for segment in segments:
        series = segment.size, _get_series(segment.path)
        # Names that form no series, such as random ones, may still join by their times.
        group = last_groups.get(series) or last_groups.get((segment.size, segment.path.parent))
        if not group or not _is_next_segment(group[-1], segment):
            groups.append(group := [])
        group.append(segment)
        last_groups[series] = last_groups[segment.size, segment.path.parent] = group
    return groups


def _is_next_segment(previous: Segment, segment: Segment) -> bool:
    # A tool that cuts a file may copy its creation time to every piece.
    if previous.creation_time != segment.creation_time:
        if not previous.creation_time or not segment.creation_time:
            return False
        elapsed = (segment.creation_time - previous.creation_time).total_seconds()
        return abs(elapsed - previous.duration) <= _MAX_GAP_S
    if _get_series(previous.path) != _get_series(segment.path):
        return False
    before, after = (re.findall(r"\d+", each.path.stem) for each in (previous, segment))
    if previous.path.parent != segment.path.parent:  # such as one directory an hour
        return before > after
    is_counter = len(after) == 1 and int(after[0]) < _MAX_COUNTER
    return not is_counter or int(after[0]) == int(before[0]) + 1


def _split_name(path: Path) -> list[str | int]:
    """Return a sort key in which clip9 precedes clip10."""
    parts = re.split(r"(\d+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _get_series(path: Path) -> str:
    """Return `path` without its counters and times. A camera's number, as in cam2_014, stays."""
    text = re.sub(r"(?<![^\W_])\d+|\d{6,}", "#", str(path.absolute().with_suffix("")))
    return text if "#" in Path(text).name else re.sub(r"\d+(?=[^\d/]*$)", "#", text)


def _parse_creation_time(demuxer: Demuxer) -> datetime | None:
    tags = demuxer.stream.metadata | demuxer.container.metadata
    text = {key.lower(): value for key, value in tags.items()}.get("creation_time", "")
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if time.year >= _MIN_YEAR else None
