"""Training tables and videos made from the samples."""

import csv

import av
import numpy as np
from helpers import SAMPLES, read_rows

from yawgate.io.video import read_video

TURNS_TABLE, LABELS_TABLE = SAMPLES / "sequences.csv", SAMPLES / "heads/labels.csv"
VIEWS = "front", "right", "back", "left"
STORED_MODEL = SAMPLES.parent / "tests/stored/model-v2.onnx"


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_labels(directory, edit_row=lambda row: row):
    """Write the sample labels after `edit_row`, which drops a row by returning a false value."""
    rows = (
        row | {"image": LABELS_TABLE.with_name(row["image"])} for row in read_rows(LABELS_TABLE)
    )
    return write_table(directory / "labels.csv", list(filter(None, map(edit_row, rows))))


def write_video(path, frames):
    with av.open(str(path), "w") as video:
        height, width = frames[0].shape
        options = {"preset": "ultrafast", "threads": "1"}
        stream = video.add_stream("h264", 15, options, width=width, height=height)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        video.mux(stream.encode())
    return path


def resample_turn(row):
    """Return a sample turn in 90 frames that start and stop slowly, and its keyframes."""
    frames = [frame.pixels.copy() for frame in read_video(SAMPLES / row["video"])]
    numbers = np.round((1 - np.cos(np.linspace(0, np.pi, 90))) / 2 * (len(frames) - 1)).astype(int)
    keyframes = {view: int(np.abs(numbers - int(row[view])).argmin()) for view in VIEWS}
    return [frames[number] for number in numbers], keyframes


def write_turns(directory, turns, warp=lambda frame: frame, keyframe_delay=0):
    """Write the videos of `turns`, each from `resample_turn`, and return their table."""
    rows = [
        {
            "video": write_video(directory / f"{index}.mp4", list(map(warp, frames))).name,
            "person": f"person {index}",
            **{view: number + keyframe_delay for view, number in keyframes.items()},
        }
        for index, (frames, keyframes) in enumerate(turns)
    ]
    return write_table(directory / "sequences.csv", rows)
