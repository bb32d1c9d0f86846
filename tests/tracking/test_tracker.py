from collections import defaultdict

import numpy as np
import pytest
from helpers import (
    DATA,
    EMPTY,
    FACING,
    SAMPLES,
    compute_angle_error,
    load_rendered_head,
    needs_data,
    read_rows,
)
from PIL import Image

from yawgate import Box, Gate, InputError, Tracker
from yawgate.io.video import read_video


def track_frames(frames, fps=15, **options):
    tracker = Tracker(**options)
    return [tracker.update(frame, index / fps) for index, frame in enumerate(frames)]


def collect_ids(results):
    return {head.id for heads in results for head in heads}


@pytest.mark.slow
def test_four_visitors_keep_their_own_ids(visits):
    results, owners, found = track_frames(visits), defaultdict(set), []
    rows = [row for row in read_rows(SAMPLES / "truth.csv") if row["video"] == "visits.mp4"]
    for row in rows:
        box = Box(*(float(row[name]) for name in "xywh"))
        if box.x >= 0 and box.x + box.w <= 480:
            matches = [
                head for head in results[int(row["frame"])] if head.box.compute_overlap(box) > 0.7
            ]
            found.append(len(matches) == 1)
            owners[row["visitor"]] |= {head.id for head in matches}
    assert owners == {"1": {1}, "2": {2}, "3": {3}, "4": {4}}
    assert np.mean(found) >= 0.97
    occupied = {int(row["frame"]) for row in rows}
    assert not any(heads for index, heads in enumerate(results) if index not in occupied)


@pytest.mark.slow
def test_still_head_is_tracked_for_minutes_without_jitter(visits):
    noise = np.random.default_rng(0).normal(0, 3, (23, *visits[0].shape))
    frames = (visits[FACING] + noise).clip(0, 255).astype(np.uint8)
    results = track_frames(frames[n % 23] for n in range(3 * 60 * 15))
    assert all(len(heads) == 1 for heads in results) and collect_ids(results) == {1}
    assert np.std([heads[0].yaw for heads in results[15:]]) <= 0.5


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame // 3,
        lambda frame: (255 * (frame / 255) ** 0.45 * np.linspace(1, 0.5, 480)).astype(np.uint8),
        lambda frame: np.roll(frame, (12, 25), (0, 1)),
    ],
    ids=["light", "infrared", "moved_camera"],
)
@pytest.mark.slow
def test_scene_change_neither_loses_nor_adds_a_track(visits, change):
    during = track_frames([*visits[:FACING], *map(change, visits[FACING:125])])
    assert collect_ids(during) == {1} and all(during[FACING + 3 :])
    before = track_frames([*visits[:20], *map(change, visits[20:125])])
    assert collect_ids(before) == {1} and not any(before[:33]) and all(before[55:])


@pytest.mark.slow
def test_yaw_is_smoothed_on_the_circle_and_does_not_lag_a_quick_turn(estimator):
    frames = [frame.pixels for frame in read_video(SAMPLES / "chair-04.mp4")][::4]
    tracked = [heads[0].yaw for heads in track_frames(frames, fps=30)]
    alone = [estimator.estimate(frame)[0].yaw for frame in frames]
    assert compute_angle_error(tracked, alone).mean() < 5
    assert compute_angle_error(tracked[1:], tracked[:-1]).max() < 25


def test_two_people_who_cross_keep_their_ids(visits):
    (near, _), (far, _) = load_rendered_head(80), load_rendered_head(-80)
    near, far, frames = near.resize((190, 190)), far.resize((160, 160)), [visits[EMPTY]] * 5
    for step in range(45):
        scene = Image.fromarray(visits[EMPTY]).copy()
        scene.paste(far, (320 - 7 * step, 190), far)
        scene.paste(near, (7 * step - 15, 170), near)
        frames.append(np.asarray(scene))
    results = track_frames(frames)
    sides = [{head.id: head.yaw > 0 for head in results[n]} for n in (12, -1)]
    assert len(sides[0]) == 2 and sides[0] == sides[1]


def test_orientation_roi_and_min_size_options(visits):
    frames = visits[70:80]
    plain = track_frames(frames)[-1]
    assert track_frames([np.rot90(frame) for frame in frames], rotate=90)[-1] == plain
    assert track_frames([frame[:, ::-1] for frame in frames], mirror=True)[-1] == plain
    assert track_frames(frames, roi=(150, 0, 200, 360))[-1] == plain
    assert not any(track_frames(frames, roi=(0, 0, 120, 360)))
    assert not any(track_frames(frames, min_size=160))
    with pytest.raises(InputError, match="outside"):
        track_frames(frames, roi=(900, 0, 9, 9))


def test_id_survives_a_new_frame_size_and_not_a_clock_that_runs_backward(visits):
    tracker = Tracker()
    steps = [(visits[FACING], 50), (visits[FACING][::2, ::2], 50.1), (visits[FACING][::2, ::2], 0)]
    assert [tracker.update(*step)[0].id for step in steps] == [1, 1, 2]


def test_inference_is_not_skipped_when_a_still_head_turns_or_leaves(visits):
    still = [visits[FACING]] * 30
    results = track_frames([*still, visits[EMPTY]])
    assert all(results[:-1]) and not results[-1]

    def render_head(yaw):
        wall = Image.new("L", (320, 240), 200)
        head = load_rendered_head(yaw)[0].convert("LA")
        wall.paste(head.getchannel("L"), (96, 112), head.getchannel("A"))
        return np.asarray(wall)

    *before, (after,) = track_frames([render_head(0)] * 30 + [render_head(90)])
    assert abs(before[-1][0].yaw) < 25 and after.yaw > 55
    assert len({id(heads[0]) for heads in before}) == len(before)  # callers may keep each


def test_several_regions_and_regions_to_ignore(visits):
    frames, on, beside = visits[70:80], (150, 0, 200, 360), (0, 0, 120, 360)
    assert (
        track_frames(frames, roi=[beside, on])[-1] == track_frames(frames, ignore=beside)[-1] != []
    )
    assert not any(track_frames(frames, roi=np.array([beside, on]), ignore=[on]))


@pytest.mark.parametrize("option", ["roi", "ignore"])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ((0.25, 0, 0.5, 1), "fractions"),
        ([(0, 0, 9, 9), (1, 2)], "four"),
        (7, "four"),
        ("1,2", "four"),
    ],
)
def test_malformed_region_raises_input_error(option, value, message):
    with pytest.raises(InputError, match=message):
        Tracker(**{option: value})


def test_clock_in_milliseconds_is_rejected_and_seeks_are_not(visits):
    with pytest.raises(InputError, match="milliseconds"):
        track_frames(visits[:9], fps=0.015)
    tracker = Tracker()
    for time in (10 * seek + step / 15 for seek in range(9) for step in (0, 1)):
        tracker.update(visits[EMPTY], time)


@pytest.mark.parametrize("entry_frame", [0, 40, 44, 48])
@pytest.mark.slow
def test_child_in_front_of_a_parent_faces_within_1500_ms(visits, entry_frame):
    tile = load_rendered_head(0)[0]
    parent, child = tile.resize((389, 389)), tile.resize((183, 183))  # heads of 170 and 80 px
    tracker, gate, faced = Tracker(), Gate(), {}
    for index in range(-5, 80):
        scene = Image.fromarray(visits[EMPTY]).resize((640, 480))
        for sprite, corner, first_frame in (
            (parent, (125, -50), 0),
            (child, (230, 250), entry_frame),
        ):
            if index >= first_frame:
                scene.paste(sprite, corner, sprite)
        for event in gate.update(tracker.update(scene, index / 15), index / 15):
            if event.event == "facing":
                faced[event.head.box.w < 120] = event.time
    assert faced[True] - entry_frame / 15 <= 1.5 and False in faced


@needs_data
@pytest.mark.slow
def test_spider_is_not_tracked():
    assert not any(track_frames(frame.pixels for frame in read_video(DATA / "reports/spider.mp4")))


@pytest.mark.parametrize(("interval", "options"), [(5, {}), (60, {"check_time_unit": False})])
def test_sparse_idle_frames_are_accepted(visits, interval, options):
    tracker = Tracker(**options)
    assert not any(tracker.update(visits[EMPTY], interval * index) for index in range(9))
    (head,) = tracker.update(visits[FACING], interval * 9)
    assert not head.is_static


def test_regions_are_scaled_from_region_size(visits):
    half_size = [frame[::2, ::2] for frame in visits[70:80]]
    options = {"region_size": (480, 360)}
    assert track_frames(half_size, roi=(200, 100, 60, 150), **options)[-1]
    tracker = Tracker(ignore=(200, 100, 60, 150), **options)
    assert not tracker.update(half_size[0], 0) and len(tracker.excluded_heads) == 1
    assert tracker.regions.ignored == [(100, 50, 30, 75)]


@pytest.mark.parametrize("name", ["estimator", "min_size", "rotate", "region_size"])
@pytest.mark.parametrize("value", ["24", -1, (0, 480), float("nan")])
def test_invalid_argument_raises_input_error(name, value):
    with pytest.raises(InputError, match=name):
        Tracker(**{name: value})


def test_foreground_boxes_cover_an_object_without_a_head(visits):
    tracker, frame = Tracker(), visits[EMPTY].copy()
    assert tracker.find_foreground_boxes() == []
    tracker.update(frame, 0)
    frame[150:300, 75:300] = 255
    assert tracker.update(frame, 1) == []
    assert tracker.find_foreground_boxes() == [pytest.approx((75, 150, 225, 150), abs=8)]
