"""Tracking and events on recordings whose right answers are known."""

import pytest
from helpers import DATA, ROOT, needs_data

from yawgate import Gate, Tracker
from yawgate.io.video import read_video

pytestmark = [needs_data, pytest.mark.slow]


def collect_events(path, gate=None, **options):
    tracker, gate, events = Tracker(**options), gate or Gate(), []
    for frame in read_video(DATA / path):
        events += gate.update(tracker.update(frame.pixels, frame.time), frame.time)
    return events + gate.close(frame.time)


@pytest.mark.parametrize(
    ("name", "options", "expected_visits", "expected_facing"),
    [
        ("size-change-1.ts", {}, 2, [0]),
        ("size-change-1.ts", {"roi": (250, 40, 220, 300)}, 1, [0]),
        ("size-change-poster-1.ts", {"ignore": (45, 35, 60, 60)}, 2, [0]),
        ("size-change-poster-1.ts", {}, 2, [0]),
        ("sparse-frames-1.mp4", {}, 1, [0]),
        ("one-fps-1.mp4", {}, 4, [0, 2]),
        ("crossing-1.mp4", {}, 2, [0]),
        ("swap-1.mp4", {}, 2, [0, 1]),
        ("reflection-1.mp4", {}, 1, [0]),
        ("ignored-crowd-1.mp4", {"ignore": (0, 0, 420, 480)}, 1, [0]),
        ("poster-1.mp4", {}, 0, []),
    ],
)
def test_reported_recording_gives_its_visits(name, options, expected_visits, expected_facing):
    events = collect_events(f"reports/{name}", **options)
    ids = [event.id for event in events if event.event == "arrived"]
    assert len(ids) == expected_visits
    assert [ids.index(event.id) for event in events if event.event == "facing"] == expected_facing


@pytest.mark.parametrize(
    ("name", "expected_visits"),
    [
        ("head-pose-face-detection-male", 1),
        ("head-pose-face-detection-female", 1),
        ("head-pose-face-detection-female-and-male", 2),
        ("face-demographics-walking", 2),
        ("face-demographics-walking-and-pause", 3),
    ],
)
def test_real_people_present_at_startup_arrive_within_2_s(name, expected_visits):
    times = [e.time for e in collect_events(f"intel/{name}.gif") if e.event == "arrived"]
    assert len(times) == expected_visits and max(times) <= 2


def test_six_real_people_seen_from_behind_get_one_visit_each():
    events = collect_events("intel/one-by-one-person-detection.mp4")
    assert [event.event for event in events] == ["arrived", "left"] * 6


@pytest.mark.parametrize(
    ("site", "limits", "reason"),
    [("side", {"max_yaw": 22}, "yaw"), ("high", {"max_pitch": 34}, "pitch")],
)
def test_required_angle_opens_the_gate_for_a_standing_visitor(site, limits, reason):
    def get_first_visit(limits):
        events = collect_events(f"sites/{site}/visits.mp4", Gate(**limits))
        assert sum(event.event == "arrived" for event in events) == 4
        return next(event.visit for event in events if event.visit)

    visit = get_first_visit(limits)
    assert visit.blocked_by == reason
    assert get_first_visit({f"max_{reason}": visit.required_angle}).faced


@pytest.mark.parametrize("stride", [1, 3])
def test_crowd_has_no_merged_id(stride, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from identity import compute_metrics, read_truth

    tracker, truth = Tracker(), read_truth(DATA / "crowds/hall.txt")
    metrics = compute_metrics(
        (truth[index], {head.id: head.box for head in tracker.update(frame.pixels, frame.time)})
        for index, frame in enumerate(read_video(DATA / "crowds/hall.mp4"))
        if index % stride == 0
    )
    assert metrics.merged_ids == 0 and metrics.own_ids >= 16 and metrics.idf1 >= 0.92
