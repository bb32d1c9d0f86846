"""The pose accuracy of the default model on single images, through `Estimator.estimate`.

python benchmarks/accuracy.py               the test rows
python benchmarks/accuracy.py --validation  train rows, for choosing between candidates: rendered
                                            people who were held out, on train backgrounds
python benchmarks/accuracy.py --model M.onnx
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import numpy as np
from common import DATA, box_of, rows, table
from PIL import Image

from yawgate import Box, Estimator, Head
from yawgate.gate.config import GateConfig
from yawgate.geometry import wrap_angle
from yawgate.io.images import to_pixels

IS_VALIDATION = "--validation" in sys.argv
SPLIT = "train" if IS_VALIDATION else "test"
ESTIMATOR = Estimator(sys.argv[sys.argv.index("--model") + 1] if "--model" in sys.argv else None)
GATE = GateConfig()
TILE_SIDE, TILE_BOX = 128, Box(36, 26, 56, 56)
Row = dict[str, str]
Case = tuple[Image.Image, Box]
Metrics = Iterator[tuple[str, object]]


@cache
def load_backgrounds() -> list[Image.Image]:
    files = (row["image"] for row in rows("backgrounds/index.csv", SPLIT))
    return [Image.open(DATA / "backgrounds" / name).convert("L") for name in files]


@lru_cache(maxsize=2)
def load_sheet(name: str) -> Image.Image:
    return Image.open(DATA / "heads" / name).convert("LA")


def load_tile(row: Row) -> Image.Image:
    x, y = int(row["x"]) - TILE_BOX.x, int(row["y"]) - TILE_BOX.y
    return load_sheet(row["image"]).crop((x, y, x + TILE_SIDE, y + TILE_SIDE))


def select_rendered_rows(max_yaw: float = 180, max_pitch: float = 45) -> list[Row]:
    selected = rows("heads/labels.csv", SPLIT)
    if IS_VALIDATION:
        held_out = sorted({row["person"] for row in selected})[1::20]
        selected = [row for row in selected if row["person"] in held_out]
    return [
        row
        for row in selected
        if abs(float(row["yaw"])) <= max_yaw and abs(float(row["pitch"])) <= max_pitch
    ]


def compose_scene(row: Row, random: np.random.Generator) -> Case:
    """Return the head on a whole background, standing on its bottom edge, and its box."""
    image = load_backgrounds()[random.integers(len(load_backgrounds()))].copy()
    x, y = int(random.integers(image.width - TILE_SIDE)), image.height - TILE_SIDE
    gray, alpha = load_tile(row).split()
    image.paste(gray, (x, y), alpha)
    return image, TILE_BOX._replace(x=x + TILE_BOX.x, y=y + TILE_BOX.y)


def estimate_first(image: object, box: Box | None = None) -> Head | None:
    return next(iter(ESTIMATOR.estimate(image, box)), None)


def get_field(heads: list[Head | None], name: str = "yaw") -> np.ndarray:
    return np.array([getattr(head, name) if head else None for head in heads], float)


def get_column(table_rows: list[Row], name: str) -> np.ndarray:
    return np.array([float(row[name]) for row in table_rows])


def compute_mean_error(a: np.ndarray, b: np.ndarray | float) -> float:
    return float(np.nanmean(np.abs(wrap_angle(a - b))))


def to_percent(flags: object) -> float:
    return 100 * float(np.mean(flags))


def meets_gate_limits(head: Head | None) -> bool:
    return bool(
        head
        and head.score >= GATE.min_score
        and head.spread <= GATE.max_spread
        and abs(head.yaw) <= GATE.max_yaw
        and abs(head.pitch) <= GATE.max_pitch
    )


def count_false_fronts(heads: list[Head | None], is_turned: np.ndarray) -> str:
    """Count the turned heads that are frontal by their yaw alone, and by all the gate's limits."""
    by_yaw = (np.abs(get_field(heads)) <= GATE.max_yaw)[is_turned]
    by_limits = np.array([meets_gate_limits(head) for head in heads])[is_turned]
    return f"{by_yaw.sum()} / {by_limits.sum()} of {is_turned.sum()}"


def measure_robustness(cases: list[Case], truth: np.ndarray) -> Metrics:
    random = np.random.default_rng(1)

    def shift_box(image: Image.Image, box: Box) -> tuple[object, Box]:
        angle = random.uniform(0, 2 * np.pi)
        return image, box.apply_correction(0.15 * np.cos(angle), 0.15 * np.sin(angle), 0)

    def mirror_image(image: Image.Image, box: Box) -> tuple[object, Box]:
        return np.asarray(image)[:, ::-1], box._replace(x=image.width - box.x - box.w)

    def shrink_image(image: Image.Image, box: Box) -> tuple[object, Box]:
        scale = 24 / box.w
        size = round(image.width * scale), round(image.height * scale)
        return image.resize(size, Image.Resampling.BOX), Box(*(value * scale for value in box))

    def darken_image(image: Image.Image, box: Box) -> tuple[object, Box]:
        pixels = 0.25 * np.asarray(image) + random.normal(0, 3, image.size[::-1])
        return pixels.clip(0, 255).round().astype(np.uint8), box

    def estimate_yaws(transform: Callable[[Image.Image, Box], tuple[object, Box]]) -> np.ndarray:
        return get_field([estimate_first(*transform(*case)) for case in cases])

    clean = estimate_yaws(lambda image, box: (image, box))
    yield "Yaw moves: box shifted 15%", compute_mean_error(estimate_yaws(shift_box), clean)
    for scale in (0.7, 1.4):
        moved = estimate_yaws(lambda im, box, s=scale: (im, box.apply_correction(0, 0, np.log(s))))
        yield f"Yaw moves: box scaled {scale}", compute_mean_error(moved, clean)
    mirrored = estimate_yaws(mirror_image)
    yield "Yaw moves: mirrored, then negated", compute_mean_error(-mirrored, clean)
    for name, transform in (
        ("24 px heads", shrink_image),
        ("quarter light, noise 3", darken_image),
    ):
        yaws = estimate_yaws(transform)
        ratio = compute_mean_error(yaws, truth) / compute_mean_error(clean, truth)
        yield f"Error over clean: {name}", f"{ratio:.2f} ({to_percent(yaws == yaws):.1f}% answered)"


def measure_renders() -> Metrics:
    random, selected = np.random.default_rng(0), select_rendered_rows()
    cases = [compose_scene(row, random) for row in selected]
    truth, heads = get_column(selected, "yaw"), [estimate_first(*case) for case in cases]
    errors = wrap_angle(get_field(heads) - truth)
    mean = compute_mean_error(errors, 0)
    yield "Heads, answered %", f"{len(heads)}, {to_percent(errors == errors):.2f}"
    yield "Mean error", mean
    yield "Median error", float(np.nanmedian(np.abs(errors)))
    yield "Mean error beyond ±120°", compute_mean_error(errors[np.abs(truth) > 120], 0)
    pitches = get_field(heads, "pitch")
    yield "Mean pitch error", compute_mean_error(pitches, get_column(selected, "pitch"))
    bands = (truth + 180) // 30 % 12
    yield "Largest bias of a 30° band", max(abs(np.nanmean(errors[bands == b])) for b in range(12))
    groups = defaultdict(list)
    for row, error in zip(selected, np.abs(errors), strict=True):
        ethnicity = row["person"].split("-")[-3:-2] if row["person"].startswith("valid") else []
        for group in row["tags"].split() + ethnicity:
            groups[group].append(error)
    ratios = (f"{name} {np.nanmean(values) / mean:.2f}" for name, values in sorted(groups.items()))
    yield "Groups over the mean", ", ".join(ratios)
    yield "Within spread, %", to_percent(np.abs(errors) <= get_field(heads, "spread"))
    yield "Turned 60° or more, read as facing", count_false_fronts(heads, np.abs(truth) >= 60)
    is_found = [
        any(head.box.compute_overlap(box) > 0.6 for head in ESTIMATOR.estimate(image))
        for image, box in cases[::3]
    ]
    yield "Found without a box, %", to_percent(is_found)
    false_count = sum(bool(ESTIMATOR.estimate(image)) for image in load_backgrounds())
    yield "Empty backgrounds with a head", f"{false_count} of {len(load_backgrounds())}"
    yield from measure_robustness(cases[::3], truth[::3])


def compute_rotated_roll(row: Row, clockwise_degrees: float) -> float:
    """Return the roll about the nose of a rendered head, after its image has been rotated."""
    # The table's roll is counterclockwise.
    yaw, pitch, roll = np.radians([float(row["yaw"]), float(row["pitch"]), -float(row["roll"])])
    nose = np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)])
    side = np.array([-np.sin(yaw), np.cos(yaw), 0])
    up = np.cos(roll) * np.cross(nose, side) + np.sin(roll) * side
    cos, sin = np.cos(np.radians(clockwise_degrees)), np.sin(np.radians(clockwise_degrees))
    nose, up = (np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ v for v in (nose, up))
    return float(np.degrees(np.arctan2(nose[0] * up[1] - nose[1] * up[0], up[2])))


def measure_roll() -> Metrics:
    random, truth, heads = np.random.default_rng(0), [], []
    for row in select_rendered_rows(max_yaw=60):
        (image, box), angle = compose_scene(row, random), random.uniform(-40, 40)
        image = image.rotate(-angle, Image.Resampling.BICUBIC, center=box.center)
        heads.append(estimate_first(image, box))
        truth.append(compute_rotated_roll(row, angle))
    errors = np.abs(get_field(heads, "roll") - truth)
    yield "Heads, answered %", f"{len(heads)}, {to_percent(errors == errors):.2f}"
    yield "Mean roll error", float(np.nanmean(errors))
    yield "Median roll error", float(np.nanmedian(errors))
    yield "Mean roll error of answering 0", float(np.mean(np.abs(truth)))


def measure_masks() -> Metrics:
    """Fronts within 15° of yaw and 20° of pitch, each on five backgrounds, without a box."""
    random, outcomes = np.random.default_rng(0), defaultdict(list)
    for row in select_rendered_rows(max_yaw=15, max_pitch=20):
        for image, box in (compose_scene(row, random) for _ in range(5)):
            heads = [head for head in ESTIMATOR.estimate(image) if box.contains(*head.box.center)]
            kind = "Masked" if "mask" in row["tags"].split() else "Bare"
            outcomes[kind].append(any(map(meets_gate_limits, heads)))
    for kind, flags in sorted(outcomes.items()):
        yield (
            f"{kind} fronts that meet the gate's limits",
            f"{to_percent(flags):.1f}% of {len(flags)}",
        )


def measure_pointing() -> Metrics:
    selected = [r for r in rows("pointing04/labels.csv", SPLIT) if abs(float(r["pitch"])) <= 30]
    images = [Image.fromarray(to_pixels(DATA / "pointing04" / row["image"])) for row in selected]
    truth, heads = get_column(selected, "yaw"), [estimate_first(image) for image in images]
    yaws, is_near = get_field(heads), np.abs(truth) <= 45
    yield "Photos, answered %", f"{len(heads)}, {to_percent(yaws == yaws):.2f}"
    yield "Mean error, all yaws", compute_mean_error(yaws, truth)
    yield "Mean error within ±45°", compute_mean_error(yaws[is_near], truth[is_near])
    is_covered = np.abs(yaws - truth) <= get_field(heads, "spread")
    yield "Within spread (±45°), %", to_percent(is_covered[is_near])
    yield "Turned 60° or more, read as facing", count_false_fronts(heads, np.abs(truth) >= 60)
    yield "Mean yaw at a 90° marker", float(np.nanmean(np.abs(yaws[np.abs(truth) == 90])))
    boxes = [Box(*box_of(row)) for row in selected]
    yield from measure_robustness(list(zip(images, boxes, strict=True)), truth)


def measure_london() -> Metrics:
    selected = rows("london/labels.csv", "test")
    heads = [estimate_first(DATA / "london" / row["image"]) for row in selected]
    yaws, truth = get_field(heads), get_column(selected, "yaw")
    yield "Photos, answered %", f"{len(heads)}, {to_percent(yaws == yaws):.2f}"
    yield "Fronts: mean absolute yaw", compute_mean_error(yaws[truth == 0], 0)
    yield "Fronts: mean absolute roll", compute_mean_error(get_field(heads, "roll")[truth == 0], 0)
    for side in (-90, 90):
        mean, deviation = np.nanmean(yaws[truth == side]), np.nanstd(yaws[truth == side])
        yield f"Profiles at {side}: mean, deviation", f"{mean:.1f}, {deviation:.2f}"
    yield "Profiles read within ±45°", int((np.abs(yaws[np.abs(truth) == 90]) <= 45).sum())


if __name__ == "__main__":
    table(["heads (rendered, box given)", SPLIT], measure_renders())
    table(["heads (rendered, within ±60°, rotated by up to 40°)", SPLIT], measure_roll())
    table(["heads (rendered)", SPLIT], measure_masks())
    table(["pointing04 (real)", SPLIT], measure_pointing())
    if not IS_VALIDATION:
        table(["london (real)", SPLIT], measure_london())
