"""Turns a recording's timestamps, with their faults, into times that always increase."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

_MAX_JITTER_S = 1.0
"""A frame may be this far out of order. Further back, the clock has restarted."""
_MAX_OUTLIER_COUNT = 4
"""Consecutive timestamps that may be wrong together, before the clock counts as set."""
_MAX_UNCONFIRMED_GAP_S = 1800.0
"""A longer gap before the last frame is a wrong timestamp."""


def remove_outliers(
    items: Iterable[tuple[Item, float | None]],
) -> Iterator[tuple[Item, float | None]]:
    """Replace by None each timestamp that jumps away from those before and after it.

    Items are read ahead only at a jump. A jump that lasts, as at a pause in recording, stays.
    """
    iterator = iter(items)
    ahead: deque[tuple[Item, float | None]] = deque()
    previous = math.nan
    while entry := ahead.popleft() if ahead else next(iterator, None):
        item, stamp = entry
        if stamp is not None and (jump := abs(stamp - previous)) > _MAX_JITTER_S:
            ahead.extend(islice(iterator, _MAX_OUTLIER_COUNT - len(ahead)))
            later_steps = (later - previous for _, later in ahead if later is not None)
            returns = any(-_MAX_JITTER_S < step < jump / 2 for step in later_steps)
            if returns or (jump > _MAX_UNCONFIRMED_GAP_S and not ahead):
                stamp = None
        if stamp is not None:
            previous = stamp
        yield item, stamp


def assign_times(
    items: Iterable[tuple[Item, float | None]], interval: float
) -> Iterator[tuple[Item, float]]:
    """Yield each item with its time in seconds from the first.

    Args:
        items: In presentation order, each with its timestamp in seconds, or None.
        interval: The seconds that a frame lasts where timestamps do not say.
    """
    time, previous = -interval, math.nan  # `previous` is the timestamp that `time` stands for
    for item, stamp in remove_outliers(items):
        step = math.nan if stamp is None else stamp - previous
        if -_MAX_JITTER_S < step < 0:
            time += interval / 100
        elif stamp is None:
            time, previous = time + interval, previous + interval
        else:
            time, previous = time + (step if step > 0 else interval), stamp
        yield item, time
