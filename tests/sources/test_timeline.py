from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from cameras import encode_video

from yawgate.errors import InputError
from yawgate.sources.timeline import find_timelines

START = datetime(2026, 3, 14, 9, tzinfo=UTC)


@pytest.fixture
def write_segments(tmp_path):
    """Writes files of 6 s, by name, each with its creation time in seconds from START or None."""

    def write(offsets):
        for name, offset in offsets.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            time = None if offset is None else START + timedelta(seconds=offset)
            metadata = time and {"creation_time": time.isoformat()}
            encode_video(
                tmp_path / name, np.zeros((12, 16, 16), np.uint8), rate=2, metadata=metadata
            )

    return write


@pytest.mark.parametrize(
    "offsets, expected",
    [
        ({"b.mp4": 0, "a.mp4": 6, "c.mp4": 60}, ["b a", "c"]),
        (dict.fromkeys(["clip9.ts", "clip10.ts", "clip12.ts"]), ["clip9 clip10", "clip12"]),
        (dict.fromkeys(["part-000.mp4", "part-001.mp4"], 0), ["part-000 part-001"]),
        (dict.fromkeys(["front.mp4", "side.mp4"]), ["front", "side"]),
        (dict.fromkeys(["09/59.54.mp4", "10/00.00.mp4"]), ["59.54 00.00"]),
        (dict.fromkeys(["cam1_7.ts", "cam1_8.ts", "cam2_9.ts"]), ["cam1_7 cam1_8", "cam2_9"]),
        (
            {"cam1_0.mp4": 0, "cam2_0.mp4": 1, "cam1_1.mp4": 6, "cam2_1.mp4": 7},
            ["cam1_0 cam1_1", "cam2_0 cam2_1"],
        ),
    ],
    ids=["times", "counter", "copied time", "unrelated", "hours", "cameras", "interleaved"],
)
def test_grouping(write_segments, tmp_path, offsets, expected):
    write_segments(offsets)
    timelines = find_timelines([tmp_path])
    assert [" ".join(s.path.stem for s in each.segments) for each in timelines] == expected


def test_times_and_numbers_run_on(write_segments, tmp_path):
    write_segments({"0.mp4": 0, "1.mp4": 6, "2.mp4": 90})
    timeline, later = find_timelines([tmp_path])
    assert [(frame.number, frame.time) for frame in timeline] == [(n, n / 2) for n in range(24)]
    assert (timeline.start_time, timeline.duration, timeline.frames_read) == (START, 12, 24)
    assert timeline.locate(7.5) == (tmp_path / "1.mp4", 1.5)
    start = START + timedelta(days=1)
    shifted = [each.start_time for each in find_timelines([tmp_path], start)]
    assert shifted == [start, later.start_time + timedelta(days=1)]


def test_an_unreadable_file_does_not_stop_the_rest(write_segments, tmp_path):
    (tmp_path / "broken.mp4").write_text("no video")
    with pytest.raises(InputError, match="broken.mp4"):
        find_timelines([tmp_path])
    write_segments({"0.mp4": None})
    (tmp_path / "notes.txt").write_text("not taken for a video")
    (timeline,) = find_timelines([tmp_path], errors=(errors := []))
    assert timeline.start_time is None and len(errors) == 1 and "broken.mp4" in errors[0]
