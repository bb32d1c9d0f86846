"""`label` and `fit` as a user runs them, on rendered turns that start and stop slowly.

python benchmarks/fitting.py [--validation]   with the flag, five train people are scored, not test
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from common import DATA, rows, table

from yawgate import Box, Estimator
from yawgate.geometry import wrap_angle
from yawgate.inference.model import Model
from yawgate.io.video import read_video
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.fit import fit_model
from yawgate_train.fitting.labeling import label_videos

TRAIN, TEST = rows("chair/sequences.csv", "train"), rows("chair/sequences.csv", "test")
FITTED, SCORED = (TRAIN[:8], TRAIN[8:]) if "--validation" in sys.argv else (TRAIN, TEST)
TRUTH = {(row["video"], int(row["frame"])): float(row["yaw"]) for row in rows("chair/truth.csv")}
FRAMES = 300
VIEWS = "front", "right", "back", "left"

# Each takes a pixel's offset from the head and an amount, and gives where it is numbers from.
Warp = Callable[[np.ndarray, float], np.ndarray]
WARPS: dict[str, Warp] = {
    "Too wide": lambda z, k: z.real / (1 + k) + 1j * z.imag,
    "Too narrow": lambda z, k: z.real * (1 + k) + 1j * z.imag,
    "Rolled": lambda z, k: z * np.exp(1j * k),
    "Slanted": lambda z, k: z + k * z.imag,
    "Keystone": lambda z, k: z * (1 + k * z.imag / 140),
    "Barrel": lambda z, k: z * (1 + k * np.abs(z / 110) ** 2),
}


def warp_frame(frame: np.ndarray, warp: Warp, amount: float) -> np.ndarray:
    y, x = np.indices(frame.shape)
    head = 180 + 100j
    source = (warp(x + 1j * y - head, amount) + head).astype(np.complex64)
    maps = source.real.copy(), source.imag.copy()
    return cv2.remap(frame, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def resample_turn(row: dict[str, str], count: int) -> list[tuple[np.ndarray, float]]:
    """Return frames and exact yaws of a turn that accelerates and brakes over a quarter each."""
    frames = [frame.pixels.copy() for frame in read_video(DATA / "chair" / row["video"])]
    progress = np.cumsum(np.interp(np.linspace(0, 1, count), [0.04, 0.3, 0.7, 0.96], [0, 1, 1, 0]))
    numbers = np.round(progress / progress[-1] * (len(frames) - 1)).astype(int)
    return [(frames[number], TRUTH[row["video"], number]) for number in numbers]


def compute_metrics(model: bytes | None, views: list[tuple[np.ndarray, float]]) -> list[float]:
    """Return the mean error within ±60° and over the circle, and the spread's coverage in %."""
    estimator = Estimator(Model(model))
    results = [
        (yaw, h.yaw, h.spread) for frame, yaw in views for h in estimator.estimate(frame)[:1]
    ]
    truth, yaws, spreads = np.array(results).T
    errors = np.abs(wrap_angle(yaws - truth))
    return [errors[np.abs(truth) <= 60].mean(), errors.mean(), 100 * (errors <= spreads).mean()]


def write_videos(
    directory: Path, transform: Callable[[np.ndarray], np.ndarray]
) -> dict[Path, list[int]]:
    """Write the fitted people's videos, and return the exact keyframes of each."""
    exact = {}
    for row in FITTED:
        frames, yaws = zip(*resample_turn(row, FRAMES), strict=True)
        with av.open(str(directory / row["video"]), "w") as video:
            options = {"preset": "ultrafast", "crf": "18"}
            stream = video.add_stream("h264", 30, options, width=360, height=240)
            for frame in frames:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(transform(frame), "gray")))
            video.mux(stream.encode())
        turned = np.unwrap(yaws, period=360)
        exact[directory / row["video"]] = [int(np.abs(turned - 90 * k).argmin()) for k in range(4)]
    return exact


def fit_keyframes(keyframes: dict[Path, list[int]], draw_errors: Callable[[], np.ndarray]) -> bytes:
    lines = [f"video,person,{','.join(VIEWS)}"]
    for video, frames in keyframes.items():
        lines.append(
            f"{video},{video.stem},{','.join(map(str, np.maximum(frames + draw_errors(), 0)))}"
        )
    (path := video.with_name("sequences.csv")).write_text("\n".join(lines))
    return fit_model([path], FitConfig()).model


def label_keyframes(videos: list[Path]) -> dict[Path, list[int]]:
    return {p.video: [p.frames[view] for view in VIEWS] for p in label_videos(videos)}


def draw_keyframe_errors(random: np.random.Generator = np.random.default_rng(0)) -> np.ndarray:  # noqa: B008
    return random.integers(-3, 4, 4)


def read_scored_views() -> list[tuple[np.ndarray, float]]:
    """Return frames at a constant speed, so that pauses at the front do not count many times."""
    return [
        (frame.pixels.copy(), TRUTH[row["video"], frame.number])
        for row in SCORED
        for frame in read_video(DATA / "chair" / row["video"])
        if frame.number % 5 == 0
    ]


def measure_undistorted(directory: Path) -> Iterator[list[object]]:
    views, exact = read_scored_views(), write_videos(directory, lambda frame: frame)
    proposed = label_keyframes(list(exact))
    yield ["Default model", *compute_metrics(None, views)]
    cases = {
        "`label`'s keyframes, up to 3 frames off": (proposed, draw_keyframe_errors),
        "The same, two people": (dict(list(proposed.items())[:2]), draw_keyframe_errors),
        "`label`'s keyframes, all 3 frames late": (proposed, lambda: np.full(4, 3)),
        "Exact keyframes, up to 3 frames off": (exact, draw_keyframe_errors),
    }
    for name, case in cases.items():
        yield [name, *compute_metrics(fit_keyframes(*case), views)]


def measure_distorted(directory: Path) -> Iterator[list[object]]:
    views = read_scored_views()
    front = [view for view in views if abs(view[1]) <= 60]
    usual = compute_metrics(None, front)[0]
    for name, warp in WARPS.items():
        for amount in 0.15 * 1.15 ** np.arange(20):  # until the default's error has doubled
            if (
                compute_metrics(None, [(warp_frame(f, warp, amount), y) for f, y in front])[0]
                >= 2 * usual
            ):
                break
        warped_views = [(warp_frame(frame, warp, amount), yaw) for frame, yaw in views]
        videos = write_videos(directory, lambda frame, w=warp, k=amount: warp_frame(frame, w, k))
        before, after = (
            compute_metrics(None, warped_views),
            compute_metrics(
                fit_keyframes(label_keyframes(list(videos)), draw_keyframe_errors), warped_views
            ),
        )
        removed_percent = 100 * (before[0] - after[0]) / (before[0] - usual)
        yield [
            name,
            amount,
            before[0],
            after[0],
            round(removed_percent),
            before[1],
            after[1],
            round(after[2]),
        ]


def draw_helmet(frame: np.ndarray, box: Box) -> np.ndarray:
    """Draw a white dome down to the eyes. It is round, so it looks the same at every yaw."""
    x, y, size, _ = box
    center, axes = (round(x + size / 2), round(y + 0.47 * size)), (round(0.58 * size),) * 2
    return cv2.ellipse(frame.copy(), center, axes, 0, 180, 360, 225, -1)


def measure_helmets(directory: Path) -> Iterator[list[object]]:
    estimator = Estimator()

    def add_helmet(frame: np.ndarray) -> np.ndarray:
        heads = estimator.estimate(frame)
        return draw_helmet(frame, heads[0].box) if heads else frame

    views, exact = (
        [(add_helmet(frame), yaw) for frame, yaw in read_scored_views()],
        write_videos(directory, add_helmet),
    )
    yield ["Helmets: default model", *compute_metrics(None, views)]
    yield [
        "Helmets: exact keyframes, up to 3 frames off",
        *compute_metrics(fit_keyframes(exact, draw_keyframe_errors), views),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        table(
            ["Fitted on", "±60°", "360°", "Within spread, %"],
            chain(measure_undistorted(Path(temporary)), measure_helmets(Path(temporary))),
        )
        heading = ["±60°: default", "fit", "Added error removed, %", "360°: default", "fit"]
        table(
            ["Footage", "Amount", *heading, "Within spread, %"], measure_distorted(Path(temporary))
        )
