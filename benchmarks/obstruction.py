"""How soon `ObstructionDetector` reports a faulty lens, and how often it reports a sound one.

python benchmarks/obstruction.py               the test backgrounds, the sites and the real clips
python benchmarks/obstruction.py --validation  the other backgrounds, for choosing thresholds
"""

import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from common import DATA, rows, table
from empty_doors import render_headlights, render_rain, render_shaking, render_snow
from PIL import Image, ImageFilter

from yawgate.io.images import encode_jpeg
from yawgate.io.video import read_video
from yawgate.sources.obstruction import ObstructionDetector

SIZE, DURATION_S = (480, 360), 60
NOISE = np.random.default_rng(0).normal(0, 1, (8, *SIZE[::-1])).astype(np.float32)


def blur(image: Image.Image, sigma: float) -> np.ndarray:
    return np.asarray(image.filter(ImageFilter.GaussianBlur(sigma)))


CONDITIONS: dict[str, tuple[Callable[[Image.Image], np.ndarray], float]] = {
    "Daylight": (np.asarray, 2),
    "Dusk: 20% of the light": (lambda image: np.asarray(image) * 0.2, 6),
    "Dusk: 10% of the light": (lambda image: np.asarray(image) * 0.1, 3),
    "Infrared: other tones, softer": (lambda image: 230 - blur(image, 1) * 0.6, 5),
    "Blacked out": (lambda image: np.asarray(image) * 0.01 + 16, 3),
    "Covered": (lambda image: blur(image, 60) * 0.4, 4),
    "Defocused by 1% of the width": (lambda image: blur(image, 4.8), 2),
    "Defocused by 3%": (lambda image: blur(image, 14), 2),
}
"""What each does to the image, and its sensor noise in grey levels."""


def find_event_time(frames: Iterable[np.ndarray]) -> int | None:
    """Return the time of `camera_obscured`, with `frames` repeated at one a second."""
    detector = ObstructionDetector()
    timed_frames = zip(range(DURATION_S), itertools.cycle(frames))
    return next((time for time, frame in timed_frames if detector.update(frame, time)), None)


def record_frames(pixels: np.ndarray, noise: float) -> Iterator[np.ndarray]:
    for pattern in NOISE[:-1]:
        jpeg = encode_jpeg((pixels + noise * pattern).clip(0, 255).astype(np.uint8), 70)
        yield np.asarray(Image.open(io.BytesIO(jpeg)))


def summarize(name: str, clips: Iterable[Iterable[np.ndarray]]) -> list[object]:
    times = [find_event_time(clip) for clip in clips]
    reported = [time for time in times if time is not None]
    return [name, len(times), len(reported), max(reported, default="")]


def measure_cases(is_validation: bool) -> Iterator[list[object]]:
    index = [r for r in rows("backgrounds/index.csv") if (r["split"] != "test") == is_validation]
    images = [
        Image.open(DATA / "backgrounds" / r["image"]).convert("L").resize(SIZE) for r in index
    ]
    for name, (transform, noise) in CONDITIONS.items():
        yield summarize(name, (record_frames(transform(image), noise) for image in images))
    for weather in render_headlights, render_rain, render_snow, render_shaking:
        clips = (itertools.islice(weather(image), 15, 30) for image in images)
        frames = ((np.clip(frame, 0, 255).astype(np.uint8) for frame in clip) for clip in clips)
        yield summarize(f"Empty door: {weather.__name__.removeprefix('render_')}", frames)
    for name, pattern in ("The sites", "sites/*/*.mp4"), ("Real clips (intel)", "intel/*.*"):
        clips = (itertools.islice(read_video(path), 0, None, 10) for path in DATA.glob(pattern))
        yield summarize(name, ((frame.pixels for frame in clip) for clip in clips))


if __name__ == "__main__":
    header = ["Scene", "Clips", "With camera_obscured", "Slowest, s"]
    table(header, measure_cases("--validation" in sys.argv))
