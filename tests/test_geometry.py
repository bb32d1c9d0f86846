import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yawgate import Box
from yawgate.geometry import compute_box_distance, compute_nose_vector, compute_yaw, wrap_angle

coordinates, sizes, shifts = st.floats(-1000, 1000), st.floats(1, 500), st.floats(-2, 2)
boxes = st.builds(Box, coordinates, coordinates, sizes, sizes)


@given(st.floats(-1e4, 1e4))
def test_wrapped_angle_is_the_same_direction_within_a_half_turn(angle):
    wrapped = wrap_angle(angle)
    assert -180 <= wrapped <= 180
    assert math.remainder(wrapped - angle, 360) == pytest.approx(0, abs=1e-9)


def test_a_half_turn_is_positive():
    assert wrap_angle(-180.0) == wrap_angle(540.0) == 180


@given(st.floats(-179, 179), st.floats(-89, 89))
def test_nose_vector_is_a_unit_vector_that_gives_back_its_yaw(yaw, pitch):
    vector = compute_nose_vector(yaw, pitch)
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert compute_yaw(vector) == pytest.approx(yaw, abs=1e-9)


@given(boxes, boxes)
def test_overlap_is_a_symmetric_fraction(a, b):
    assert a.compute_overlap(b) == b.compute_overlap(a)
    assert 0 <= a.compute_overlap(b) <= 1 + 1e-9
    assert a.compute_overlap(a) == pytest.approx(1)


@given(boxes, shifts, shifts, shifts)
def test_distance_to_a_corrected_box_is_the_length_of_the_correction(box, right, down, log_scale):
    square = box.to_square()
    distance = compute_box_distance(square, square.apply_correction(right, down, log_scale))
    assert distance == pytest.approx(math.hypot(right, down, log_scale), abs=1e-9)
