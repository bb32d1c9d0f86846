import re
from collections import defaultdict

import numpy as np
import pytest
from helpers import FACING, head
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from yawgate import Box, Gate, Head, InputError, Tracker
from yawgate.gate.config import GateConfig
from yawgate.head import IdLease


def list_event_names(heads, gate=None):
    """Take one head, or None, for each frame at 15 a second."""
    gate = gate or Gate()
    return [e.event for n, h in enumerate(heads) for e in gate.update([h] if h else [], n / 15)]


def test_visit_emits_its_four_events():
    heads = [head(60)] * 5 + [head(5)] * 15 + [head(70)] * 5 + [None] * 25
    assert list_event_names(heads) == ["arrived", "facing", "turned_away", "left"]


@pytest.mark.parametrize("speed", [30, 60, 200])
def test_sweeping_head_does_not_face(speed):
    assert list_event_names(map(head, np.arange(-90, 90, speed / 15))) == ["arrived"]


@pytest.mark.parametrize(
    "pose",
    [
        head(26),
        head(180),
        head(0, 40),
        head(0, spread=50),
        head(0, score=0.5),
        head(0, door_yaw=40),
        head(np.nan),
    ],
)
def test_pose_outside_limits_or_with_low_confidence_does_not_face(pose):
    assert list_event_names([pose] * 45) == ["arrived"]


def test_door_angles_replace_camera_angles():
    assert "facing" in list_event_names([head(40, -40, door_yaw=3, door_pitch=0)] * 15)


def test_hysteresis_and_dropout_tolerance_keep_the_gate_open():
    heads = [head(20)] * 15 + [head(24), head(29), None, head(22, score=0.3)] * 10
    assert list_event_names(heads) == ["arrived", "facing"]


def test_gate_closes_when_head_is_missing_or_low_confidence():
    for after in (None, head(0, spread=90)):
        gate = Gate()
        assert list_event_names([head(0)] * 15 + [after] * 8, gate)[-1] == "turned_away"
        assert not gate.is_open


def test_time_without_frames_is_no_dwell():
    gate = Gate()
    assert [e.event for t in (0, 9) for e in gate.update([head(0)], t)] == ["arrived"]


@pytest.mark.slow
def test_best_frame_is_sharp_frontal_and_copied_from_the_buffer(visits):
    blurred = np.asarray(Image.fromarray(visits[FACING]).filter(ImageFilter.GaussianBlur(2)))
    frames = [*visits[50:80], *[blurred] * 10, visits[FACING], *[blurred] * 10]
    tracker, gate, buffer = Tracker(), Gate(), np.empty_like(blurred)
    for index, frame in enumerate(frames):
        buffer[:] = frame
        gate.update(tracker.update(buffer, index / 15), index / 15)
    buffer[:] = 0
    best = gate.close(9)[-1].best
    assert np.array_equal(best.image, frames[round(best.time * 15)])
    assert not np.array_equal(best.image, blurred) and abs(best.head.yaw) < 20


def test_invalid_arguments_raise_input_error():
    with pytest.raises(InputError, match="ids"):
        Gate().update([head(0, id=None)], 0)
    with pytest.raises(InputError, match="max_yaw"):
        Gate(max_yaw=float("nan"))
    with pytest.raises(InputError, match="either"):
        Gate(facing="lens")


@pytest.mark.parametrize("name", ["max_yaw", "max_pitch", "dwell", "min_score", "facing"])
@pytest.mark.parametrize("value", ["25", None, True, [1], 10**400, np.zeros(2)])
def test_wrong_type_raises_input_error(name, value):
    with pytest.raises(InputError, match=name):
        Gate(**{name: value})


@pytest.mark.parametrize(
    ("facing", "at_door", "at_lens"),
    [("door", True, False), ("camera", False, True), ("either", True, True)],
)
def test_facing_option_selects_the_reference_direction(facing, at_door, at_lens):
    def is_opened_by(pose):
        return "facing" in list_event_names([pose] * 15, Gate(facing=facing))

    assert is_opened_by(head(28, door_yaw=0, door_pitch=0)) == at_door
    assert is_opened_by(head(0, door_yaw=-28, door_pitch=0)) == at_lens
    assert not is_opened_by(
        head(0, -40, door_yaw=-28, door_pitch=0)
    )  # one angle from each is no look
    assert is_opened_by(head(0))


def summarize_visit(heads):
    gate = Gate()
    list_event_names(heads, gate)
    return gate.close(99)[-1].visit


@pytest.mark.parametrize(
    ("heads", "reason"),
    [
        ([head(-41), head(-31)] * 20, "yaw"),
        ([head(-35)] * 20 + [head(0, spread=60)] + [head(170, spread=60)] * 20, "yaw"),
        ([head(80)] * 30 + [head(0, -40)] * 10, "pitch"),
        ([head(80)] * 30 + [head(0, spread=50)] * 15, "unsure"),
        ([head(160, score=0.5)] * 15, "unsure"),
        ([head(yaw) for yaw in range(-90, 90, 3)], "sweeping"),
        ([head(yaw) for yaw in range(-90, 90, 12)], "sweeping"),
        (([head(60)] * 5 + [head(0)] * 5) * 3, "dwell"),
        ([head(26)] * 30 + [head(24)] + [head(26)] * 5, "yaw"),
        ([head(60)] * 45 + [head(0)] + [head(60)] * 5, "yaw"),
        (([head(24)] * 5 + [head(26)] * 2) * 5, "yaw"),
        ([head(yaw, -28) for yaw in range(-60, 0, 6)] + [head(0, -33)] * 30, "pitch"),
        ([head(60)] * 5 + [head(0)] * 15, None),
    ],
)
def test_left_reports_the_rejection_reason(heads, reason):
    summary = summarize_visit(heads)
    assert (summary.blocked_by, summary.faced) == (reason, reason is None)


def test_visit_summary_fields():
    heads = [head(0, spread=60)] + [head(-12)] * 31 + [head(50)] * 14
    expected = {"faced": True, "seconds": 3, "closest_yaw": -12, "longest_dwell": 2}
    assert summarize_visit(heads).to_dict() == expected | {"blocked_by": None}


@pytest.mark.parametrize(
    ("pose", "limit", "expected"),
    [
        (head(-26.42), "max_yaw", 26.5),
        (head(0, 41), "max_pitch", 41),
        (head(0, spread=44), "max_spread", 44),
    ],
)
def test_required_angle_is_the_smallest_limit_that_opens_the_gate(pose, limit, expected):
    heads = [head(70)] * 10 + [head(0)] + [pose] * 30 + [head(70)] * 10
    assert summarize_visit(heads).to_dict()["required_angle"] == expected
    assert "facing" in list_event_names(heads, Gate(**{limit: expected}))
    assert "facing" not in list_event_names(heads, Gate(**{limit: expected - 0.2}))


def test_required_angle_is_none_when_one_limit_is_not_enough():
    assert summarize_visit([head(40, 35)] * 30).required_angle is None


def test_is_open_expires_when_updates_stop():
    now = 0.0
    gate = Gate(clock=lambda: now)
    list_event_names([head(0)] * 15, gate)
    now = 1.9
    assert gate.is_open
    now = 2.1
    assert not gate.is_open


def test_replaced_config_applies_to_a_running_visit():
    gate = Gate()
    assert list_event_names([head(30)] * 15, gate) == ["arrived"]
    gate.config = GateConfig(max_yaw=35)
    events = [event for index in range(15, 30) for event in gate.update([head(30)], index / 15)]
    assert [event.event for event in events] == ["facing"]


@pytest.mark.parametrize(
    ("visible_frames", "is_occluded", "is_static", "expected"),
    [(99, False, False, 1), (2, True, False, 1), (2, False, False, 0), (99, False, True, 0)],
)
def test_others_counts_visible_and_occluded_visitors(
    visible_frames, is_occluded, is_static, expected
):
    other = head(90, id=2, lease=IdLease(is_occluded), is_static=is_static)
    gate, events = Gate(), []
    for index in range(15):
        events += gate.update([head(0), other][: 1 + (index < visible_frames)], index / 15)
    assert [e.to_dict()["others"] for e in events if e.event == "facing"] == [expected]


POSES = st.tuples(st.sampled_from([0, 20, 30, 90]), st.sampled_from([6, 60]), st.integers(20, 200))
PHASES = st.tuples(
    st.dictionaries(st.integers(1, 3), POSES),
    st.integers(1, 12),
    st.sampled_from([0, 0.04, 0.1, 0.1, 0.4, 2, -1]),
    st.booleans(),
)


@given(st.lists(PHASES, max_size=12))
def test_events_of_each_id_are_in_order(phases):
    frame = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)
    gate, leases, time, events = Gate(), defaultdict(IdLease), 0.0, []
    for poses, frame_count, interval, is_unverified in phases:
        leases[1].unverified_count += is_unverified
        for _ in range(frame_count):
            time += interval
            heads = [
                Head(Box(9, 9, size, size), yaw, 0, spread, 1, id=n, frame=frame, lease=leases[n])
                for n, (yaw, spread, size) in poses.items()
            ]
            events += gate.update(heads, time)
            last = {e.id: e.event for e in events if e.event != "better"}
            assert gate.is_open == ("facing" in last.values())
            assert gate.visitors == sum(name != "left" for name in last.values())
    events += gate.close(time)
    for head_id in {event.id for event in events}:
        initials = "".join(event.event[0] for event in events if event.id == head_id)
        assert re.fullmatch("(a(fb*tb*)*l)+", initials)
    assert all(event.best for event in events if event.event in ("facing", "better"))
