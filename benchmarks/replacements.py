"""One real person replaces another at the same position: how often both get one id.

python benchmarks/replacements.py               the test people of london and pointing04
python benchmarks/replacements.py --validation  the train people of pointing04, for choosing
"""

import itertools
import sys
from collections.abc import Iterator

import numpy as np
from common import DATA, rows, table
from PIL import Image, ImageDraw, ImageFilter

from yawgate import Estimator, Tracker

SPLIT = "train" if "--validation" in sys.argv else "test"
FPS, SPRITE_SIDE, MAX_PAIRS = 15, 160, 60
ESTIMATOR = Estimator()
BACKGROUND = Image.open(DATA / "backgrounds/0000.jpg").convert("L").resize((480, 360))
NOISE = np.random.default_rng(0).normal(0, 2, (7, 360, 480)).astype(np.float32)


def load_sprites(dataset: str) -> list[Image.Image]:
    """Return each person's frontal head and shoulders, cut out, with a head of 80 px."""
    mask = Image.new("L", (SPRITE_SIDE, SPRITE_SIDE))
    ImageDraw.Draw(mask).ellipse((42, 13, 118, 112), 255)
    ImageDraw.Draw(mask).rounded_rectangle((8, 100, 152, 190), 24, 255)
    fronts = {
        row["person"]: row["image"]
        for row in rows(f"{dataset}/labels.csv", SPLIT)
        if float(row["yaw"]) == float(row.get("pitch", 0)) == 0
    }
    sprites = []
    for name in fronts.values():
        photo = Image.open(DATA / dataset / name).convert("L")
        x, y, size, _ = ESTIMATOR.estimate(photo)[0].box
        extent = x - 0.5 * size, y - 0.3 * size, x + 1.5 * size, y + 1.7 * size
        sprites.append(photo.crop(extent).resize(mask.size))
        sprites[-1].putalpha(mask.filter(ImageFilter.GaussianBlur(1)))
    return sprites


def track_pair(first: Image.Image, second: Image.Image, gap_s: float) -> tuple[set[int], set[int]]:
    """Return the ids that the first person got, and those that the second got."""
    tracker, ids = Tracker(ESTIMATOR), (set(), set())
    timeline = [None] * 5 + [first] * FPS + [None] * round(gap_s * FPS) + [second] * FPS
    for index, sprite in enumerate(timeline):
        image = BACKGROUND.copy()
        if sprite:
            corner = 160 + round(2 * np.sin(index / 4)), 110
            image.paste(sprite.getchannel("L"), corner, sprite.getchannel("A"))
        frame = (np.asarray(image) + NOISE[index % len(NOISE)]).clip(0, 255).astype(np.uint8)
        heads = tracker.update(frame, index / FPS)
        ids[sprite is second].update(head.id for head in heads if not head.is_static)
    return ids


def measure_replacements() -> Iterator[list[object]]:
    for dataset in ("london", "pointing04") if SPLIT == "test" else ("pointing04",):
        sprites = load_sprites(dataset)
        pairs = list(itertools.pairwise(sprites))[:MAX_PAIRS]
        for gap_s in 0.3, 0.5, 1.0:
            results = [track_pair(*pair, gap_s) for pair in pairs]
            shared = sum(bool(first & second) for first, second in results)
            yield [dataset, gap_s, len(pairs), shared, sum(not all(ids) for ids in results)]


if __name__ == "__main__":
    table(["People", "Gap, s", "Pairs", "One id for both", "One untracked"], measure_replacements())
