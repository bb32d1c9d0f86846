"""`LatencyMonitor`, on simulated arrival times."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yawgate.sources.latency import Delivery, LatencyMonitor

STAMPED_FPS = 25
SIZES = np.resize([20_000] + [1000] * 24, 3000)
"""Bytes a packet, with a keyframe each second."""


def run_monitor(arrivals, stamps=None, wait_fraction=0.9, sizes=SIZES):
    """Return the first stale frame's index, if any, and the latencies up to it."""
    monitor, latencies = LatencyMonitor(), []
    stamps = np.arange(len(arrivals)) / STAMPED_FPS if stamps is None else stamps
    gaps = np.diff(arrivals, prepend=arrivals[0])
    for index, (arrival, stamp, gap) in enumerate(zip(arrivals, stamps, gaps, strict=True)):
        if monitor.update(arrival, Delivery(stamp, wait_fraction * gap, sizes[index])):
            return index, latencies
        latencies.append(monitor.latency)
    return None, latencies


@given(st.floats(8, 25), st.floats(8, 25), st.integers(1, 6), st.integers(0, 9))
def test_a_slow_clock_is_never_late(day_fps, night_fps, burst, seed):
    capture_times = np.cumsum(np.repeat([1 / day_fps, 1 / night_fps], 300))
    jitter = np.random.default_rng(seed).uniform(0, 0.02, 600)
    arrivals = np.maximum.accumulate(capture_times[burst - 1 :: burst].repeat(burst) + jitter)
    stale_index, latencies = run_monitor(arrivals)
    assert stale_index is None and min(latencies[-12:]) < 0.2


@pytest.mark.parametrize("fps", [12, 21])
def test_a_reader_that_never_waits_has_a_backlog(fps):
    stale_index, _ = run_monitor(np.arange(600) / fps, wait_fraction=0.02)
    assert stale_index * (1 / fps - 1 / STAMPED_FPS) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("capacity", [0.5, 0.8])
def test_a_saturated_link_has_a_backlog(capacity):
    arrivals = np.cumsum(SIZES[:900]) / (capacity * SIZES.mean() * STAMPED_FPS)
    stale_index, _ = run_monitor(arrivals)
    assert arrivals[stale_index - 1] - arrivals[0] - stale_index / STAMPED_FPS < 2.5


def test_a_link_that_saturates_later_has_a_backlog():
    gaps = np.where(np.arange(900) < 210, 1, SIZES[:900] / (0.6 * SIZES.mean())) / STAMPED_FPS
    stale_index, _ = run_monitor(arrivals := np.cumsum(gaps))
    assert arrivals[stale_index - 1] - stale_index / STAMPED_FPS < 4


def test_frames_after_a_stall_are_stale_until_they_catch_up():
    monitor, stamps = LatencyMonitor(), np.arange(400) / STAMPED_FPS
    arrivals = np.where((stamps >= 4) & (stamps < 10), stamps + 3, stamps)
    arrivals = np.maximum.accumulate(arrivals)
    for arrival, stamp in zip(arrivals, stamps, strict=True):
        is_stale = bool(monitor.update(arrival, Delivery(stamp, 0.03, 1000)))
        assert is_stale == (arrival - stamp > 2) or abs(arrival - stamp - 2) < 0.1


@pytest.mark.parametrize(
    "make_stamp",
    [lambda t: t % 100, lambda t: t + 1000 * (t > 5), lambda t: t + 7200 * (t == 5), lambda t: 0],
    ids=["restarts", "is set", "has an outlier", "stands still"],
)
def test_a_faulty_clock_is_not_late(make_stamp):
    arrivals = np.arange(0, 300, 0.25)
    assert run_monitor(arrivals, list(map(make_stamp, arrivals)))[0] is None


@pytest.mark.parametrize("has_stamps", [True, False])
def test_frames_in_bursts_get_their_spacing_back(has_stamps):
    numbers = np.arange(200)
    arrivals = 1.4 * (numbers // 21) + 0.001 * (numbers % 21)
    stale_index, latencies = run_monitor(arrivals, numbers / 15 if has_stamps else [None] * 200)
    steps = np.diff(arrivals - latencies)
    assert stale_index is None and steps.min() >= 0 and steps[21:].max() < 0.25


def test_a_frame_without_a_timestamp_is_stale_after_a_stall():
    monitor = LatencyMonitor()
    faults = [monitor.update(arrival, Delivery()) for arrival in (0, 0.1, 3.1, 3.2)]
    assert faults == [None, None, "no frames", None]
