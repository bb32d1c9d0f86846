"""Scenes without a visitor, through `Tracker` and `Gate`: how many give an event anyway.

python benchmarks/empty_doors.py               the test backgrounds, and the test photos of pets
python benchmarks/empty_doors.py --validation  the val photos without people, for choosing
"""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
from common import DATA, box_of, rows, table
from PIL import Image, ImageDraw

from yawgate import Estimator, Gate, Tracker
from yawgate.io.video import read_video

SPLIT = "val" if "--validation" in sys.argv else "test"
WIDTH, HEIGHT, FPS, FRAME_COUNT = 480, 360, 15, 90
MAX_SCENES, POSTER_COUNT = 66, 20
ESTIMATOR = Estimator()
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(0, 2, (7, HEIGHT, WIDTH)).astype(np.float32)
Clip = Iterator[np.ndarray]


def render_still(scene: Image.Image) -> Clip:
    yield from [np.asarray(scene)] * FRAME_COUNT


def render_headlights(scene: Image.Image) -> Clip:
    y, x = (np.arange(side, dtype=np.float32) for side in (HEIGHT, WIDTH))
    for index in range(FRAME_COUNT):
        center = (index % 45 / 25 - 0.6) * WIDTH
        beam = np.outer(np.exp(-(((y - 190) / 130) ** 2)), np.exp(-(((x - center) / 80) ** 2)))
        yield np.asarray(scene) * (0.35 + 1.4 * beam) + 25 * beam


def render_rain(scene: Image.Image) -> Clip:
    for _ in range(FRAME_COUNT):
        draw = ImageDraw.Draw(frame := scene.copy())
        for x, y, length in RANDOM.uniform((0, -30, 10), (WIDTH, HEIGHT, 50), (120, 3)):
            draw.line((x, y, x + length / 5, y + length), 220, 1 + int(length > 35))
        yield np.asarray(frame)


def render_snow(scene: Image.Image) -> Clip:
    flakes = RANDOM.uniform((0, 0, 0), (WIDTH, HEIGHT, 1), (90, 3))
    for index in range(FRAME_COUNT):
        draw = ImageDraw.Draw(frame := scene.copy())
        for x, y, nearness in flakes:
            position = (x + 2 * index * nearness) % WIDTH, (y + index * (3 + 9 * nearness)) % HEIGHT
            draw.circle(position, 1 + 9 * nearness**4, 235)
        yield np.asarray(frame)


def render_shaking(scene: Image.Image) -> Clip:
    padded = np.pad(scene, 6, "edge")
    for x, y in RANDOM.integers(0, 13, (FRAME_COUNT, 2)):
        yield padded[y:, x:][:HEIGHT, :WIDTH]


def render_pet(pet: Image.Image) -> Clip:
    """The photo slides in over a wall, and stays."""
    pet.thumbnail((WIDTH, HEIGHT))
    for index in range(FRAME_COUNT):
        frame = Image.new("L", (WIDTH, HEIGHT), 140)
        frame.paste(pet, (max(0, WIDTH + 60 - 14 * index), HEIGHT - pet.height))
        yield np.asarray(frame)


def add_poster(scene: Image.Image, row: dict[str, str]) -> Image.Image:
    """Return `scene` with a photograph of a real head, 40 to 100 px wide, at a random position."""
    x, y, size, _ = box_of(row)
    photo = Image.open(DATA / "pointing04" / row["image"]).convert("L")
    side = int(RANDOM.integers(60, 150))
    poster = photo.crop((x - size / 4, y - size / 4, x + 1.25 * size, y + 1.25 * size))
    position = RANDOM.integers(10, (WIDTH - side - 10, HEIGHT - side - 10)).tolist()
    (scene := scene.copy()).paste(poster.resize((side, side)), position)
    return scene


def collect_event_names(clip: Iterable[np.ndarray]) -> set[str]:
    tracker, gate, names = Tracker(ESTIMATOR), Gate(), set()
    for index, clean in enumerate(clip):
        frame = (clean + NOISE[index % len(NOISE)]).clip(0, 255).astype(np.uint8)
        heads = tracker.update(frame, index / FPS)
        names |= {event.event for event in gate.update(heads, index / FPS)}
    return names


def count_events(name: str, clips: Iterable[Clip]) -> list[object]:
    results = [collect_event_names(clip) for clip in clips]
    counts = (sum(event in names for names in results) for event in ("arrived", "facing"))
    return [name, len(results), *counts]


def open_headless_photos(tags: str) -> list[Image.Image]:
    """Return the `wild` photos with these tags that have no labeled or ignored box."""
    occupied = {row["image"] for name in ("labels", "ignore") for row in rows(f"wild/{name}.csv")}
    photos = [r for r in rows("wild/photos.csv", SPLIT) if r["image"] not in occupied]
    paths = [DATA / "wild" / row["image"] for row in photos if row["tags"] == tags]
    return [Image.open(path).convert("L") for path in paths]


def measure_scenes() -> Iterator[list[object]]:
    paths = [DATA / "backgrounds" / row["image"] for row in rows("backgrounds/index.csv", "test")]
    photos = open_headless_photos("") if SPLIT == "val" else map(Image.open, paths)
    scenes = [photo.convert("L").resize((WIDTH, HEIGHT)) for photo in photos][:MAX_SCENES]
    faces = rows("pointing04/labels.csv", "train" if SPLIT == "val" else "test")
    faces = [row for row in faces if abs(float(row["yaw"])) + abs(float(row["pitch"])) <= 15]
    posters = list(map(add_poster, scenes[:POSTER_COUNT], RANDOM.permutation(faces)))
    for prefix, images in ("", scenes), ("poster, ", posters):
        for render in render_still, render_headlights, render_rain, render_snow, render_shaking:
            yield count_events(
                prefix + render.__name__.removeprefix("render_"), map(render, images)
            )
    yield count_events("pets", map(render_pet, open_headless_photos("pets")))
    if SPLIT == "test":
        frames = (Image.fromarray(f.pixels) for f in read_video(DATA / "reports/spider.mp4"))
        yield count_events("spider", [(np.asarray(f.resize((WIDTH, HEIGHT))) for f in frames)])


if __name__ == "__main__":
    table(["Scene", "Clips", "With arrived", "With facing"], measure_scenes())
