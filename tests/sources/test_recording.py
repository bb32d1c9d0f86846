"""Skipping the static GOPs of a file changes no frame in which someone is in view."""

import numpy as np
import pytest
from cameras import FPS, encode_video
from helpers import EMPTY, FACING

from yawgate.io.video import read_video
from yawgate.sources.recording import read_recording

pytestmark = pytest.mark.slow
ENCODINGS = {
    "camera": ("libx264", {"preset": "veryfast", "tune": "zerolatency", "sc_threshold": "0"}),
    "B-frames": ("libx264", {"preset": "veryfast", "sc_threshold": "0"}),
    "open GOP": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_only_empty_frames_are_repeated(visits, tmp_path, encoding, caplog):
    empty, visitor = visits[EMPTY][::2, ::2].copy(), visits[FACING][::2, ::2].copy()
    distant = empty.copy()
    distant[80:130, 30:54] = visits[FACING][::4, ::4][24:74, 48:72]
    # One visitor is in view only between two keyframes, and the other has a head of 24 pixels.
    scene = [empty] * 50 + [visitor] * 5 + [empty] * 55 + [distant] * 10 + [empty] * 60
    codec, options = ENCODINGS[encoding]
    path = encode_video(tmp_path / "a.mp4", scene, codec, options | {"g": str(FPS)})
    decoded, frames = list(read_video(path)), list(read_recording(path, None, lambda: True))
    assert [frame[1:3] for frame in frames] == [frame[1:3] for frame in decoded]
    for frame, expected, image in zip(frames, decoded, scene, strict=True):
        error = np.abs(frame.pixels - expected.pixels.astype(int))
        assert error.mean() < 1.5 if image is empty else not error.any()
    assert len({id(frame.pixels) for frame in frames}) < 0.7 * len(frames) and not caplog.messages
    occupied = list(read_recording(path, None, lambda: False))
    assert len({id(frame.pixels) for frame in occupied}) == len(frames)
