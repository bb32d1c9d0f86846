"""Identity metrics of a tracker's output against exact boxes and ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from yawgate import Box

MIN_SIZE, MIN_VISIBILITY = 32, 0.6
"""A head counts from this many pixels, and this visible fraction."""
MIN_SHARED_FRAMES = 3
"""An id covers a person if it matches them on this many frames."""


class TrueHead(NamedTuple):
    person: int
    box: Box
    is_counted: bool


class IdentityMetrics(NamedTuple):
    people: int
    own_ids: int
    """People of whose frames one id covers half, with at most 10% of its matches on others."""
    merged_ids: int
    split_ids: int
    idf1: float
    recall: float


def read_truth(path: Path) -> dict[int, list[TrueHead]]:
    """Read a MOTChallenge gt.txt. The keys are frame indices, from 0."""
    truth = defaultdict(list)
    for frame, person, x, y, w, h, _, _, visibility in np.loadtxt(path, delimiter=",").tolist():
        is_counted = w >= MIN_SIZE and visibility >= MIN_VISIBILITY
        truth[int(frame) - 1].append(TrueHead(int(person), Box(x, y, w, h), is_counted))
    return truth


def match_heads(
    heads: Sequence[TrueHead], reports: dict[int, Box]
) -> Iterable[tuple[TrueHead, int]]:
    """Pair heads and ids one to one: the center in the true box, the size within a factor of 2."""
    no_match = 1e6
    costs = np.full((len(heads), len(reports)), no_match)
    for row, (_, true_box, _) in enumerate(heads):
        for column, box in enumerate(reports.values()):
            if true_box.contains(*box.center) and 0.5 <= box.w / true_box.w <= 2:
                offset = np.hypot(*np.subtract(box.center, true_box.center)) / true_box.w
                costs[row, column] = offset + abs(np.log(box.w / true_box.w))
    ids = list(reports)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return [(heads[row], ids[column]) for row, column in pairs if costs[row, column] < no_match]


def compute_metrics(frames: Iterable[tuple[Sequence[TrueHead], dict[int, Box]]]) -> IdentityMetrics:
    """Score each frame's true heads and reported boxes by id.

    A report on a head that does not count is neither right nor wrong.
    """
    counted, shared, report_count = Counter(), Counter(), 0
    for heads, reports in frames:
        counted.update(head.person for head in heads if head.is_counted)
        matches = match_heads(heads, reports)
        shared.update((head.person, head_id) for head, head_id in matches if head.is_counted)
        report_count += len(reports) - sum(not head.is_counted for head, _ in matches)
    ids = sorted({head_id for _, head_id in shared})
    table = np.array([[shared[person, head_id] for head_id in ids] for person in counted], int)
    totals = np.array(list(counted.values()))
    is_own = (2 * table >= totals[:, None]) & (table >= 0.9 * table.sum(axis=0))
    covers = table >= MIN_SHARED_FRAMES
    true_positives = table[linear_sum_assignment(table, maximize=True)].sum()
    return IdentityMetrics(
        people=len(counted),
        own_ids=int(is_own.any(axis=1).sum()),
        merged_ids=int((covers.sum(axis=0) > 1).sum()),
        split_ids=int(np.maximum(covers.sum(axis=1) - 1, 0).sum()),
        idf1=float(2 * true_positives / (totals.sum() + report_count)),
        recall=float(table.sum() / totals.sum()),
    )
