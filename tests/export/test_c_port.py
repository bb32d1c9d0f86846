"""The C door is a port: given the same network outputs or heads, it does exactly as Python does."""

from ctypes import byref, c_double, c_void_p

import numpy as np
import pytest
from door_scenarios import create_scenarios
from firmware import CEvent, CHead, Door, Firmware, compile_c, get_box
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from yawgate import Box, Estimator, Gate, Head, Tracker
from yawgate.detection.proposals import CELL, ProposalNetwork
from yawgate.detection.verifier import VERIFIER_CROPPER
from yawgate.inference.model import Model

pytestmark = pytest.mark.compiler
OUTPUT_FIELDS = {"point": (1, 3), "pitch": (3, 4), "roll": (4, 5), "spread": (5, 6)}
OUTPUT_FIELDS |= {"score": (6, 7), "correction": (7, 10), "logit": (11, 12)}


@pytest.fixture(scope="module")
def internals(c_directory):
    options = "-shared", "-fPIC", "-O1", "-ffp-contract=off", "-march=native", "-DYAWGATE_VERIFIER"
    return Firmware(
        compile_c(c_directory, "internals.so", *options, ROOT / "tests/export/internals.c")
    )


def create_estimator_on_c_networks(library):
    def run_network(function, crop, names):
        crop, values = np.ascontiguousarray(crop), np.zeros(12, np.float32)
        function(c_void_p(crop.ctypes.data), c_void_p(values.ctypes.data))
        return [values[slice(*OUTPUT_FIELDS[name])].tolist() for name in names]

    class CProposalNetwork(ProposalNetwork):
        def _run(self, level):
            pixels = np.pad(level, [(0, -side % CELL) for side in level.shape], "edge").copy("C")
            rows, columns = (side // CELL for side in pixels.shape)
            cells = np.zeros((rows, columns, 4), np.float32)
            library.run_proposal(
                c_void_p(pixels.ctypes.data), rows, columns, c_void_p(cells.ctypes.data)
            )
            return cells.transpose(2, 0, 1)

    class CVerifier:
        def score_box(self, frame, box):
            crop = VERIFIER_CROPPER(frame, box)
            (logit,), correction = run_network(library.run_verifier, crop, ["logit", "correction"])
            return logit, box.apply_correction(*correction)

    model = Model()
    model.int8 = model
    model.run_rows = lambda crops, names: [run_network(library.run_pose, c, names) for c in crops]
    estimator = Estimator(model)
    estimator.proposal_network = CProposalNetwork(model.get_network("finder"))
    estimator.verifier = estimator.verifier and CVerifier()
    return estimator


@pytest.mark.parametrize(
    "name", ["four visitors", "two visitors", "reflection", "occlusion", "poster"]
)
def test_tracker_gives_pythons_heads_on_the_same_networks(internals, visits, name):
    frames, _ = create_scenarios(visits)[name]()
    door = Door(internals, frames[0][0].shape)
    tracker, gate = Tracker(create_estimator_on_c_networks(internals.library)), Gate()
    differences = []
    for pixels, time in frames:
        door.update(pixels, time)
        gate.update(expected := tracker.update(pixels, time), time)
        actual = door.get_heads()
        assert [(h.id, h.is_static) for h in actual] == [(h.id, h.is_static) for h in expected]
        differences += [
            np.abs(np.subtract((*get_box(a.head), a.head.yaw), (*b.box, b.yaw))).max()
            for a, b in zip(actual, expected, strict=True)
        ]
    # Single precision moves a sample of a crop now and then, and each box feeds the next.
    assert len(differences) > 30 and np.median(differences) < 0.01


# A pose is held for some frames. The values are exact in single precision, and on no limit.
SEGMENTS = st.tuples(
    st.integers(1, 25),
    st.none() | st.integers(-60, 60),  # the yaw, or a missing head
    st.sampled_from([0, 0, 0.25, 4]),  # degrees a frame
    st.sampled_from([0.5, 0.5, 20.5, 33.5, 50.5]),  # the pitch
    st.sampled_from([(6, 1), (6, 1), (6, 1), (35, 1), (6, 0.5)]),  # the spread and the score
)


@settings(max_examples=200)
@given(st.lists(SEGMENTS, max_size=8), st.sampled_from([0, 0.5, 2]), st.sampled_from([4, 15]))
def test_gate_gives_pythons_events_on_the_same_heads(internals, segments, dwell, fps):
    door, gate = Door(internals, (24, 24), dwell=dwell), Gate(dwell=dwell)
    actual, expected, index = [], [], 0
    for frame_count, first_yaw, speed, pitch, (spread, score) in segments:
        for step in range(frame_count):
            index, heads, c_head = index + 1, [], None
            if first_yaw is not None:
                yaw = first_yaw + speed * step + 0.125
                heads = [Head(Box(0, 0, 9, 9), yaw, pitch, spread, score, id=1)]
                c_head = byref(CHead(yaw, pitch, spread, score, np.nan, np.nan))
            expected += gate.update(heads, index / fps)
            actual += door.call("observe", CEvent, c_head, c_double(index / fps))
    expected += gate.close(index / fps)
    actual += door.close(index / fps)

    records = [(e.time, e.event, 1, 0, (e.visit and e.visit.blocked_by) or "") for e in expected]
    assert list(map(door.to_record, actual)) == records
    for c, python in ((a.visit, b.visit) for a, b in zip(actual, expected, strict=True) if b.visit):
        names = "faced", "seconds", "closest_yaw", "longest_dwell", "required_angle"
        values = np.array([getattr(python, name) for name in names], float)
        assert [getattr(c, name) for name in names] == pytest.approx(values, abs=1e-3, nan_ok=True)
