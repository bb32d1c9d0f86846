"""Reads a directory of photos: `photos.csv`, and optionally `labels.csv` and `ignore.csv`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yawgate.geometry import Box

from .tables import Entry, Label, parse_path, parse_split, read_entries, read_table


@dataclass(frozen=True)
class Scene:
    """A photo. Regions outside its `labels` and `ignored` boxes are negatives."""

    path: Path
    split: str
    validation: bool
    """Whether it is a val row, on which thresholds may be chosen."""
    tags: list[str]
    labels: list[Label]
    ignored: list[Box]


def read_scenes(directory: Path) -> list[Scene]:
    """Return every photo in `photos.csv`. Raises InputError for a mistake in the tables."""
    ignored = defaultdict(list)
    if (table := directory / "ignore.csv").exists():
        for row in read_table(table, "image", *"xywh"):
            ignored[parse_path(row, "image").resolve()].append(Box(*map(row.get_number, "xywh")))
    scenes = {}
    for row in read_table(directory / "photos.csv", "image"):
        path = parse_path(row, "image").resolve()
        split, tags = parse_split(row), row.get("tags").lower().split()
        scenes[path] = Scene(path, split, split == "val", tags, [], ignored[path])
    table = directory / "labels.csv"
    for label in require_boxed_labels(read_entries([table] if table.exists() else [])):
        scene = scenes.get(label.path.resolve())
        if scene is None or scene.split != label.split:
            raise label.row.make_error(f"its image is not a {label.split} row of photos.csv")
        scene.labels.append(label)
    return list(scenes.values())


def require_boxed_labels(entries: Sequence[Entry]) -> list[Label]:
    """Return `entries` as labels. Raises InputError unless each has a box and a pitch."""
    labels = []
    for entry in entries:
        if not isinstance(entry, Label) or entry.box is None or entry.pitch is None:
            raise entry.row.make_error(
                "the encoder trains on a labels.csv with pitch, x, y, w and h"
            )
        labels.append(entry)
    return labels
