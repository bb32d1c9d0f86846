"""How many real people `Estimator.estimate` finds without a box, and whether it treats them alike.

python benchmarks/people.py               the test rows
python benchmarks/people.py --validation  the val rows, for choosing between candidates
python benchmarks/people.py --model M.onnx
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from accuracy import (
    ESTIMATOR,
    IS_VALIDATION,
    load_tile,
    meets_gate_limits,
    select_rendered_rows,
    to_percent,
)
from common import DATA, rows, table

from yawgate.io.images import to_pixels
from yawgate_train.data.scenes import Scene, read_scenes
from yawgate_train.evaluation.detection import DetectionResults

SPLIT = "val" if IS_VALIDATION else "test"
FAIRFACE_TILE_SIDE = 72


def select_scenes(directory: str) -> list[Scene]:
    return [scene for scene in read_scenes(DATA / directory) if scene.split == SPLIT]


def measure_photos(directory: str) -> list[object]:
    results, is_false_front = DetectionResults(), []
    for scene in select_scenes(directory):
        heads = ESTIMATOR.estimate(scene.path)
        results.add(scene, [(head.box, head.score) for head in heads])
        is_false_front += [
            any(label.box.contains(*head.box.center) and meets_gate_limits(head) for head in heads)
            for label in scene.labels
            if abs(label.yaw) >= 60
        ]
    metrics = results.compute_metrics().values()
    return [directory, *metrics, f"{sum(is_false_front)} of {len(is_false_front)}"]


def measure_negatives() -> Iterator[list[object]]:
    has_head = defaultdict(list)
    for scene in select_scenes("negatives"):
        kind = "pets" if "pets" in scene.tags else "rooms and streets"
        has_head[kind].append(bool(ESTIMATOR.estimate(scene.path)))
    for kind, flags in sorted(has_head.items()):
        yield [kind, f"{sum(flags)} of {len(flags)}", to_percent(flags)]


def measure_close_ups() -> Iterator[list[object]]:
    load_sheet, groups = lru_cache(2)(to_pixels), defaultdict(lambda: defaultdict(list))
    for row in rows("fairface/labels.csv", SPLIT):
        x, y, side = int(row["tile_x"]), int(row["tile_y"]), FAIRFACE_TILE_SIDE
        face = load_sheet(DATA / "fairface" / row["image"])[y : y + side, x : x + side]
        is_found = any(head.box.w > side / 2 for head in ESTIMATOR.estimate(face))
        for attribute in ("race", "age", "gender"):
            groups[attribute][row[attribute]].append(is_found)
    for attribute, members in groups.items():
        rates = {name: to_percent(flags) for name, flags in sorted(members.items())}
        details = ", ".join(f"{n} {rate:.1f} ({len(members[n])})" for n, rate in rates.items())
        yield [attribute, min(rates.values()), max(rates.values()) - min(rates.values()), details]


def measure_backlight() -> Iterator[list[object]]:
    """Rendered fronts at a quarter of the light before a bright sky, by their skin's gray level."""
    random, cases = np.random.default_rng(0), []
    for row in select_rendered_rows(max_yaw=15, max_pitch=20):
        gray, alpha = np.moveaxis(np.asarray(load_tile(row).resize((192, 192)), float), 2, 0)
        scene = np.full((240, 320), 240.0)
        scene[48:, 64:256] += alpha / 255 * (gray / 4 - 240)
        noisy = (scene + random.normal(0, 1.5, scene.shape)).clip(0, 255).round()
        is_accepted = any(map(meets_gate_limits, ESTIMATOR.estimate(noisy.astype(np.uint8))))
        cases.append((np.median(gray[66:90, 80:112]), is_accepted))  # across the eyes and brow
    thirds = np.array_split(np.array(sorted(cases)), 3)
    for name, third in zip(("darkest", "middle", "lightest"), thirds, strict=True):
        yield [name, len(third), float(third[:, 0].mean()), to_percent(third[:, 1])]


if __name__ == "__main__":
    header = ["Found, %", "Fronts", "Backs", "False reports, %", "Empty photos with one, %"]
    directories = ["wild"] if IS_VALIDATION else ["wild", "lobby"]
    table(
        ["Real photos", *header, "Turned 60°, within the limits"], map(measure_photos, directories)
    )
    table(["negatives", "Photos with a head", "%"], measure_negatives())
    table(["fairface", "Worst group, %", "Gap", "Found, % (faces)"], measure_close_ups())
    table(["Backlit third", "Heads", "Skin's gray", "Within the limits, %"], measure_backlight())
