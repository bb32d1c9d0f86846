"""Generates network inputs from the images that ship with yawgate, to calibrate int8 ranges."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import yawgate
from yawgate.geometry import Box
from yawgate.inference.crop import Cropper, get_resizer
from yawgate.io.images import GrayImage, to_gray, to_pixels

from ..data.tables import parse_path, read_table

SAMPLE_PHOTO = Path(yawgate.__file__).with_name("sample.jpg")
_HEADS_TABLE = Path(__file__).parents[1] / "fitting" / "drift" / "labels.csv"
"""Rendered heads at every yaw, on one sheet."""
_CROPS_PER_HEAD, _BACKGROUND_CROP_COUNT, _TILE_COUNT = 3, 40, 24
_BOX_JITTER = 0.08
"""The standard deviation of a crop's shift in box sizes, and of its log scale."""


def generate_crops(cropper: Cropper) -> NDArray[np.uint8]:
    """Return (n, height, width) crops: jittered heads, and random parts of a photo."""
    random = np.random.default_rng(0)
    sheet, boxes = _read_heads()
    crops = [
        cropper(sheet, box.apply_correction(*random.normal(0, _BOX_JITTER, 3)))
        for box in boxes * _CROPS_PER_HEAD
    ]
    photo = to_gray(to_pixels(SAMPLE_PHOTO))
    crops += [cropper(photo, box) for box in _sample_boxes(photo, 1, _BACKGROUND_CROP_COUNT)]
    return np.stack([crop[:, ::-1] if random.random() < 0.5 else crop for crop in crops])


def generate_tiles(width: int, height: int) -> NDArray[np.uint8]:
    """Return (n, height, width) pyramid levels, at random scales."""
    resize = get_resizer(width, height)
    images = _read_heads()[0], to_gray(to_pixels(SAMPLE_PHOTO))
    count = _TILE_COUNT // len(images)
    return np.stack(
        [
            resize(image, box)
            for image in images
            for box in _sample_boxes(image, width / height, count, (0.5, 2))
        ]
    )


def _read_heads() -> tuple[GrayImage, list[Box]]:
    rows = read_table(_HEADS_TABLE, "image", *"xywh")
    sheet = to_gray(to_pixels(parse_path(rows[0], "image")))
    return sheet, [Box(*map(row.get_number, "xywh")) for row in rows]


def _sample_boxes(
    image: GrayImage, aspect: float, count: int, heights: tuple[float, float] = (0.05, 0.5)
) -> Iterator[Box]:
    """Yield boxes that are centered inside `image`. `heights` is a range, in image heights."""
    random = np.random.default_rng(0)
    for height in random.uniform(*heights, count) * len(image):
        y, x = random.uniform(0.2, 0.8, 2) * image.shape
        yield Box(x - aspect * height / 2, y - height / 2, aspect * height, height)
