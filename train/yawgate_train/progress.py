"""A progress bar on stderr, which leaves stdout to results."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def show_progress(
    items: Iterable[T], description: str, total: int | None = None, initial: int = 0
) -> "tqdm[T]":
    """Wrap `items` in a progress bar that starts at `initial` and appears after two seconds."""
    return tqdm(items, description, total, initial=initial, delay=2, mininterval=1, leave=False)
