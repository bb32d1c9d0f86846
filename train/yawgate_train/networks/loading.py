"""Decodes the images of the training tables into `LabeledImage`s."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from yawgate.errors import InputError
from yawgate.io.images import open_image, to_gray, to_pixels
from yawgate.io.tables import Row

from ..data.scenes import Scene
from ..data.tables import Label, parse_path, parse_split, read_table
from ..progress import show_progress
from .dataset import HeadKind, HeadLabel, LabeledImage

Source = TypeVar("Source")

DEFAULT_DOUBT_DEGREES = 6.0
"""For labels of real photos that have no `doubt`: the error of a careful guess."""
_PET_WEIGHT = 2.5
"""Pets resemble a head more than anything else at a door does."""
_CUTOUT_MARGINS = 36 / 56, 26 / 56, 36 / 56, 46 / 56
"""In box sizes, left, top, right and bottom: what is kept around a cutout, which a sheet bounds."""
_CHANNEL_CONCENTRATIONS = 1.8, 2.5, 0.7
"""Of the Dirichlet weights on R, G and B. Sensors differ, and infrared is nearest to red."""


def load_backgrounds(index_path: Path) -> list[LabeledImage]:
    rows = [row for row in read_table(index_path, "image") if parse_split(row) == "train"]
    if not rows:
        raise InputError(f"{index_path}: no train rows under an image column")

    def load_background(row: Row) -> list[LabeledImage]:
        return [LabeledImage(to_gray(to_pixels(parse_path(row, "image"))), negative_weight=1.0)]

    return _load_in_parallel(load_background, rows, "backgrounds")


def load_photos(scenes: Sequence[Scene]) -> list[LabeledImage]:
    def load_photo(scene: Scene) -> list[LabeledImage]:
        heads = [_to_head(label, HeadKind.PHOTO) for label in scene.labels]
        weight = _PET_WEIGHT if "pets" in scene.tags else 1.0
        return [LabeledImage(to_gray(to_pixels(scene.path)), heads, scene.ignored, weight)]

    return _load_in_parallel(load_photo, scenes, "photos")


def load_close_ups(labels: Sequence[Label]) -> list[LabeledImage]:
    """Return an image a face. With `tile_x` and `tile_y`, a file is a sheet of square tiles."""
    side = math.gcd(*(value for label in labels for value in _get_tile_corner(label.row))) or None

    def load_sheet(faces: list[Label]) -> list[LabeledImage]:
        sheet, images = to_gray(to_pixels(faces[0].path)), []
        for face in faces:
            x, y = _get_tile_corner(face.row)
            head = _to_head(face, HeadKind.CLOSE_UP, x, y)
            images.append(LabeledImage(sheet[y:, x:][:side, :side], [head]))
        return images

    return _load_in_parallel(load_sheet, _group_by_file(labels), "close-ups")


def load_posed_heads(
    labels: Sequence[Label], held_out_people: Collection[str], doubt: float
) -> list[LabeledImage]:
    """Return each opaque file whole, and each cutout as premultiplied gray followed by alpha."""

    def to_head(label: Label, kind: HeadKind, left: int = 0, top: int = 0) -> HeadLabel:
        head = _to_head(label, kind, left, top)
        return head._replace(doubt=doubt, is_held_out=label.person in held_out_people)

    def load_file(file_labels: list[Label]) -> list[LabeledImage]:
        rgba = np.asarray(open_image(file_labels[0].path, "RGBA"))
        if rgba[..., 3].min() == 255:
            heads = [to_head(label, HeadKind.STUDIO) for label in file_labels]
            return [LabeledImage(to_gray(rgba), heads)]
        images, random = [], np.random.default_rng(int(rgba[..., 3].sum()))
        for label in file_labels:
            assert label.box
            x, y, size, _ = label.box.to_square()
            edges = np.add(
                (x, y, x + size, y + size), np.multiply(_CUTOUT_MARGINS, size) * _OUTWARD
            )
            left, top, right, bottom = edges.round().astype(int).clip(0).tolist()
            tile = rgba[top:bottom, left:right]
            if not tile.size:
                raise label.row.make_error("its box lies outside the image")
            weights = random.dirichlet(_CHANNEL_CONCENTRATIONS).astype(np.float32) / 255
            gray = (tile[..., :3] @ weights * tile[..., 3]).round().astype(np.uint8)
            head = to_head(label, HeadKind.CUTOUT, left, top)
            images += [LabeledImage(gray, [head]), LabeledImage(tile[..., 3].copy())]
        return images

    return _load_in_parallel(load_file, _group_by_file(labels), "heads")


_OUTWARD = np.array([-1, -1, 1, 1])


def _to_head(label: Label, kind: HeadKind, left: int = 0, top: int = 0) -> HeadLabel:
    assert label.box and label.pitch is not None
    row, (x, y) = label.row, label.box.center
    # The column is counterclockwise, and `Head.roll` clockwise.
    roll = -row.get_number("roll") if row.get("roll") else math.nan
    doubt = row.get_number("doubt") if row.get("doubt") else DEFAULT_DOUBT_DEGREES
    size = label.box.to_square().w
    return HeadLabel(kind, x - left, y - top, size, label.yaw, label.pitch, roll, doubt)


def _get_tile_corner(row: Row) -> tuple[int, int]:
    return (
        (int(row.get_number("tile_x")), int(row.get_number("tile_y")))
        if row.get("tile_x")
        else (0, 0)
    )


def _group_by_file(labels: Sequence[Label]) -> list[list[Label]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label.path].append(label)
    return list(groups.values())


def _load_in_parallel(
    load: Callable[[Source], list[LabeledImage]], sources: Sequence[Source], description: str
) -> list[LabeledImage]:
    with ThreadPoolExecutor() as pool:
        groups = show_progress(pool.map(load, sources), f"Reading {description}", len(sources))
        return [image for group in groups for image in group]
