import pickle

import numpy as np
import pytest
from helpers import EMPTY, FACING

from yawgate import BestFrame, Box, Gate, Head, Tracker
from yawgate.head import IdLease

TEXTURE = np.random.default_rng(0).integers(0, 100, (600, 600), np.uint8)


def run_visit(sizes, yaw=lambda index: 0, colour=None):
    """Return the events of a head that has these sizes, at 15 frames a second."""
    gate, events = Gate(), []
    for index, size in enumerate(sizes):
        head = Head(Box.from_center(300, 300, size), yaw(index), 0, 6, 0.99, id=1, frame=TEXTURE)
        events += gate.update([head], index / 15, colour)
    return events + gate.close(99)


def list_best_sizes(name, events):
    return [round(event.best.head.box.w) for event in events if event.event == name]


def test_better_needs_a_clear_gain_in_quality():
    assert list_best_sizes("better", run_visit([26] * 20 + [70] * 20)) == [70]
    assert list_best_sizes("better", run_visit([60] * 20 + [70] * 200)) == []
    assert (
        list_best_sizes("better", run_visit([26] * 20 + [200] * 20, yaw=lambda _: 27)) == []
    )  # never faced


@pytest.mark.parametrize("seconds", [1, 3, 8])
def test_last_better_of_an_approach_is_near_its_end(seconds):
    sizes = list_best_sizes(
        "better", run_visit([26] * 10 + [*np.geomspace(26, 300, 15 * seconds)] + [300] * 15)
    )
    assert len(sizes) <= 3 and sizes[-1] > 190


def test_better_is_limited_to_three_events():
    assert list_best_sizes("better", run_visit(np.repeat([12, 24, 48, 96, 192, 384], 15))) == [
        24,
        48,
        96,
    ]


def test_facing_has_a_recent_frame_and_left_has_the_best():
    events = run_visit([200] * 15 + [60] * 120, yaw=lambda index: 90 if 15 <= index < 110 else 0)
    assert list_best_sizes("facing", events) == [200, 60] and list_best_sizes("left", events) == [
        200
    ]


def test_color_frame_is_converted_lazily():
    calls = []
    best = run_visit([60] * 30, colour=lambda: calls.append(1) or np.dstack([TEXTURE] * 3))[-1].best
    assert not calls
    assert (best.crop().shape, best.image.shape, len(calls)) == ((102, 102, 3), (600, 600, 3), 1)


def test_event_can_be_pickled():
    event = run_visit([60] * 30)[-1]
    assert np.array_equal(pickle.loads(pickle.dumps(event)).best.crop(), event.best.crop())


def test_crop_keeps_the_face_and_masks_a_neighbor():
    random = np.random.default_rng(1)
    for _ in range(60):
        own = Box.from_center(*random.uniform(0, 300, 2), random.uniform(20, 200))
        turn, gap = random.uniform(0, 7), own.w * random.uniform(0.9, 1.5)
        center = np.add(own.center, (gap * np.cos(turn), gap * np.sin(turn)))
        other = Box.from_center(*center, own.w * random.uniform(0.4, 1))
        rows, columns = np.ogrid[:300, :300]
        image = np.zeros((300, 300), np.uint8)
        for box, shade in ((other, 1), (own, 2)):
            x, y = box.center
            image[np.hypot((columns - x) / 0.3, (rows - y) / 0.5) < box.w] = shade
        near = np.hypot(columns - own.center[0], rows - own.center[1]) < 0.6 * own.w
        image[near & (image == 1)] = 0  # where the two overlap, the visitor is kept
        crop = BestFrame(image, Head(own, 0, 0, 6, 1, neighbours=(other,)), 0, 1).crop()
        assert (crop == 2).sum() == (image == 2).sum() and not (crop == 1).any()


def test_adjacent_head_is_masked_even_outside_the_roi(visits, estimator):
    box = estimator.estimate(visits[FACING])[0].box
    left, right = round(box.x), round(box.x + box.w)
    empty, pair = (np.hstack([visits[n][:, :right], visits[n][:, left:]]) for n in (EMPTY, FACING))
    for roi, count in ((None, 2), ((0, 0, right, 360), 1)):
        tracker, gate = Tracker(estimator, roi=roi), Gate()
        tracker.update(empty, -1)
        events = [e for n in range(30) for e in gate.update(tracker.update(pair, n / 15), n / 15)]
        crops = [event.best.crop() for event in events if event.event == "facing"]
        assert len(crops) == count
        for crop in crops:
            middle = crop[len(crop) // 2]
            assert (middle[:20] == 128).all() != (middle[-20:] == 128).all()


def test_no_frame_from_before_an_unverified_reassociation_is_used():
    gate, lease, events = Gate(), IdLease(), []
    for index in range(40):
        lease.unverified_count = int(index >= 20)
        box = Box.from_center(300, 300, 200 if index < 20 else 50)
        events += gate.update([Head(box, 0, 0, 6, 1, id=1, frame=TEXTURE, lease=lease)], index / 15)
    events += gate.close(9)
    assert list_best_sizes("facing", events) == [200, 50]
    assert list_best_sizes("left", events) == [50]


@pytest.mark.parametrize("roll", [-35, 0, 20, None])
@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("center_x", [150, 60])
def test_crop_is_rotated_upright(roll, channels, center_x):
    angle = np.radians(roll or 0)  # the top of the head leans to image right
    rows, columns = np.ogrid[:300, :300]
    image = np.zeros((300, 300, *channels), np.uint8)
    image[
        np.hypot(columns - center_x - 40 * np.sin(angle), rows - 150 + 40 * np.cos(angle)) < 5
    ] = 255
    head = Head(Box.from_center(center_x, 150, 100), 0, 0, 6, 1, roll=roll)
    crop = BestFrame(image, head, 0, 1).crop()
    assert crop.shape == (170, min(170, center_x + 85), *channels)
    marker = np.argwhere(np.atleast_3d(crop)[..., 0] > 200).mean(axis=0)
    assert marker == pytest.approx((45, min(85, center_x)), abs=1)
