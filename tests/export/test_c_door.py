"""The calls of yawgate_door.h, and examples/door.c."""

import subprocess

import numpy as np
import pytest
from door_scenarios import FIRST_VISIT_END, add_times, create_scenarios, read_vectors
from firmware import Door, compile_c, get_box, record_python_door, run_door_example, to_camera_frame
from helpers import DATA, FACING, ROOT, SAMPLES, assert_rejected, needs_data

from yawgate import Box, Calibration
from yawgate.io.video import read_video

pytestmark = pytest.mark.compiler
VECTORS = read_vectors()
TOLERANCES_S = {"facing": 0.2, "arrived": 0.5, "turned_away": 0.5, "left": 0.5}
"""Python runs int8 networks, so a head at the frame's edge may be found a keyframe earlier."""


@pytest.fixture(scope="module")
def example(c_directory, object_file):
    return compile_c(c_directory, "door", ROOT / "examples/door.c", object_file)


def assert_same_events(actual, expected):
    actual, expected = (sorted(events, key=lambda event: event.id) for events in (actual, expected))
    assert [event[1:] for event in actual] == [event[1:] for event in expected]
    for a, b in zip(actual, expected, strict=True):
        assert abs(a.time - b.time) <= TOLERANCES_S[a.event] + 0.01, (a, b)


@pytest.mark.parametrize("name", VECTORS)
def test_c_and_python_give_the_recorded_events(firmware, estimator, visits, name):
    frames, options = create_scenarios(visits)[name]()
    assert_same_events(record_python_door(estimator, frames, **options), VECTORS[name])
    assert_same_events(Door(firmware, frames[0][0].shape, **options).record(frames), VECTORS[name])


def test_recorded_events_cover_every_scenario_and_kind(visits):
    events = [event for events in VECTORS.values() for event in events]
    assert VECTORS.keys() == create_scenarios(visits).keys()
    assert {event.event for event in events} == TOLERANCES_S.keys()
    assert {event.blocked_by for event in events} >= {"yaw", "pitch", "unsure", "dwell"}
    assert any(event.others for event in events) and not VECTORS["poster"]
    assert [e.id for e in VECTORS["four visitors"] if e.event == "facing"] == [1, 3]


@needs_data
@pytest.mark.parametrize(
    "path",
    [f"sites/{site}/visits.mp4" for site in ("level", "side")]
    + ["intel/one-by-one-person-detection.mp4"],
)
def test_visits_match_python_on_other_clips(firmware, estimator, path):
    frames = [(frame.pixels.copy(), frame.time) for frame in read_video(DATA / path)]
    options = {"calibration": Calibration.from_angles(28, 5)} if "side" in path else {}
    actual = Door(firmware, frames[0][0].shape, **options).record(frames)
    expected = record_python_door(estimator, frames, **options)
    assert sum(event.event == "arrived" for event in actual) == (6 if "intel" in path else 4)
    assert_same_events(
        *([e for e in events if e.event == "facing"] for events in (actual, expected))
    )


def test_nv12_frames_with_a_stride_need_no_copy(firmware, visits):
    frames = add_times(visits[:FIRST_VISIT_END])
    nv12 = [(np.pad(f, ((0, 180), (0, 32)), constant_values=128)[:360, :480], t) for f, t in frames]
    assert Door(firmware, (360, 480)).record(nv12) == Door(firmware, (360, 480)).record(frames)


def test_facing_has_a_crop_in_the_cameras_frame_and_opens_the_gate(firmware, visits):
    frames = add_times(to_camera_frame(frame, True, 90) for frame in visits[: FACING + 1])
    calibration = Calibration.from_angles(10, 8, mirror=True, rotate=90)
    door = Door(firmware, (480, 360), calibration)
    *_, facing = (event for frame in frames for event in door.update(*frame))
    crop = Box(facing.crop.x, facing.crop.y, facing.crop.w, facing.crop.h)
    assert crop.center == pytest.approx(get_box(facing.head).center, abs=1)
    assert crop.w == pytest.approx(1.7 * facing.head.box.w, abs=1)
    (expected,) = firmware.find(
        frames[-1][0], firmware.parse_calibration(calibration.to_json().encode())
    )
    assert crop.compute_overlap(get_box(expected)) == pytest.approx(1)

    now = frames[-1][1]
    assert door.is_open(now) and not door.is_open(now + 2.1)
    assert [head.is_facing for head in door.get_heads()] == [True]
    assert [door.to_record(event).event for event in door.close(now)] == ["turned_away", "left"]
    assert not door.is_open(now) and door.close(now) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_yaw": 181}, "max_yaw must be from 0 to 180"),
        ({"dwell": np.nan}, "dwell must be from 0 to 60"),
        ({"min_score": -1}, "min_score"),
        ({"min_size": 9}, "min_size must be 10"),
        ({"roi": [(0.1, 0.1, 0.5, 0.5)]}, "in pixels"),
        ({"ignore": [(500, 0, 50, 50)]}, "upright frame"),
        ({"roi": [(0, 0, 50, 50)] * 65}, "up to 64"),
    ],
)
def test_invalid_configuration_is_named(firmware, options, message):
    with pytest.raises(ValueError, match=message):
        Door(firmware, (360, 480), **options)


def test_invalid_frame_or_time_is_an_error(firmware, visits):
    door = Door(firmware, (360, 480))
    assert door.update(visits[0][:100], 0) == -1
    assert door.update(visits[0], np.nan) == door.update(visits[0], np.inf) == -2
    assert [door.update(visits[0], 66.7 * index) for index in range(6)][-2:] == [-2, -2]


def test_example_prints_the_events_of_a_rotated_camera(example, visits, tmp_path):
    Calibration.from_angles(10, 8, mirror=True, rotate=90).save(site := tmp_path / "site.json")
    frames = [to_camera_frame(frame, True, 90) for frame in visits]
    expected = sorted((event.event, event.id) for event in VECTORS["four visitors"])
    assert sorted(event[1:] for event in run_door_example([example], frames, 15, site)) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "usage"),
        ((640, 480, 0), "usage"),
        ((640, 480, "nan"), "usage"),
        ((-640, 480, 15), "usage"),
        ((99999, 99999, 15), "usage"),
        ((9000, 10, 15), "from 1 to 8192"),
        ((640, 480, 15, "missing.json"), "cannot be opened"),
        ((640, 480, 15, SAMPLES / "truth.csv"), "not a yawgate calibration"),
        ((640, 480, 15), "within a frame"),
    ],
)
def test_example_reports_errors_in_one_line(example, arguments, message):
    command = [example, *map(str, arguments)]
    assert_rejected(
        subprocess.run(command, input="?", capture_output=True, text=True), message, status=2
    )
