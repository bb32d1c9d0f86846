"""One visit for each person, on scenes composed from rendered heads."""

import logging
from collections import Counter
from functools import cache

import numpy as np
import pytest
from helpers import EMPTY, SAMPLES, read_rows
from PIL import Image

from yawgate import Gate, Tracker

FPS = 15
NOISE = np.random.default_rng(0).normal(0, 2, (5, 360, 480)).astype(np.float32)


@cache
def load_sprite(person, size=80, contrast=1.0, is_mirrored=False):
    """Return the most frontal tile of the sample heads' person with this index."""
    rows = read_rows(SAMPLES / "heads/labels.csv")
    name = sorted({row["person"] for row in rows})[person]
    row = min(
        (row for row in rows if row["person"] == name),
        key=lambda row: abs(float(row["yaw"])) + abs(float(row["pitch"])),
    )
    x, y = int(row["x"]) - 36, int(row["y"]) - 26
    tile = Image.open(SAMPLES / "heads" / row["image"]).crop((x, y, x + 128, y + 128))
    tile = tile.convert("LA").resize((128 * size // 56,) * 2)
    tile.putalpha(tile.getchannel("A").point(lambda alpha: round(alpha * contrast)))
    return tile.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if is_mirrored else tile


@pytest.fixture
def run_scenes(visits, estimator):
    """Return the events of frames that are each a list of (sprite, center x), back to front."""

    def run(scenes, disturb=lambda frame, index: frame, **options):
        tracker, gate, events = Tracker(estimator, **options), Gate(), []
        for index, sprites in enumerate(scenes):
            image = Image.fromarray(visits[EMPTY]).copy()
            for sprite, x in sprites:
                corner = round(x - sprite.width / 2), round(220 - 0.42 * sprite.height)
                image.paste(sprite.getchannel("L"), corner, sprite.getchannel("A"))
            frame = disturb(np.asarray(image), index) + NOISE[index % len(NOISE)]
            heads = tracker.update(frame.clip(0, 255).astype(np.uint8), index / FPS)
            events += gate.update(heads, index / FPS)
        return events + gate.close(len(scenes) / FPS)

    return run


def list_ids(name, events):
    return [event.id for event in events if event.event == name]


def pass_by(sprite, pause_frames):
    """Return the positions of someone who crosses the frame, and pauses in its middle."""
    xs = *np.linspace(-100, 240, 14), *[240] * pause_frames, *np.linspace(240, 600, 14)
    return [(sprite, x) for x in xs]


@pytest.mark.parametrize("gap_frames", [5, 14])
@pytest.mark.parametrize("empty_frames", [0, 3])
def test_person_who_replaces_another_gets_a_new_id(run_scenes, gap_frames, empty_frames):
    first = [[(load_sprite(0), x)] for x in (*range(210, 240, 5), *[240] * 14)]
    events = run_scenes(
        [[]] * empty_frames + first + [[]] * gap_frames + [[(load_sprite(1), 240)]] * 15
    )
    assert list_ids("arrived", events) == list_ids("facing", events) == [1, 2]
    swap_time = (empty_frames + len(first)) / FPS
    assert all((event.best.time > swap_time) == (event.id == 2) for event in events if event.best)


@pytest.mark.slow
@pytest.mark.parametrize("is_tracked", [True, False])
def test_standing_visitor_keeps_the_id_through_a_3_s_occlusion(run_scenes, is_tracked):
    visitor = load_sprite(0), 240
    occluder = load_sprite(1, 170) if is_tracked else Image.new("LA", (200, 500), (50, 255))
    hidden = [[visitor, other] for other in pass_by(occluder, pause_frames=38)]
    events = run_scenes([[]] + [[visitor]] * 25 + hidden + [[visitor]] * 15)
    assert len(list_ids("arrived", events)) == 1 + is_tracked
    assert list_ids("facing", events).count(1) == 2


@pytest.mark.slow
def test_person_who_replaces_an_occluded_visitor_gets_a_new_id(run_scenes):
    before, after = (load_sprite(0), 240), (load_sprite(2), 240)
    positions = enumerate(pass_by(load_sprite(1, 170), pause_frames=10))
    hidden = [[before if index < 19 else after, other] for index, other in positions]
    events = run_scenes([[]] + [[before]] * 25 + hidden + [[after]] * 15)
    assert list_ids("arrived", events) == [1, 2, 3] and list_ids("facing", events).count(1) == 1


def test_id_is_not_reused_after_leaving_the_roi(run_scenes):
    xs = *range(120, 340, 20), *[340] * 25, *range(340, 100, -20)
    events = run_scenes([[]] + [[(load_sprite(0), x)] for x in xs], roi=(0, 0, 240, 360))
    assert list_ids("arrived", events) == list_ids("left", events) == [1, 2]


def test_id_is_not_reused_after_the_gate_is_closed(visits, estimator):
    tracker, gate, events = Tracker(estimator), Gate(), []
    for index in EMPTY, 70, 71:
        events += gate.update(tracker.update(visits[index], index / 50), index / 50)
        events += gate.close(index / 50)
    assert list_ids("arrived", events) == [1, 2]


DISTURBANCES = {
    "none": lambda frame, index: frame,
    "lamp": lambda frame, index: frame * (0.4 if index < 12 else 1),
    "dark_start": lambda frame, index: frame * (index > 4),
    "beam": lambda frame, index: frame * (0.5 + np.exp(-((np.arange(480) / 90 - index / 6) ** 2))),
    "shake": lambda frame, index: np.roll(frame, (index * 3 % 7, index * 5 % 9), (0, 1)),
}


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_poster_gives_no_event(run_scenes, disturbance):
    assert run_scenes([[(load_sprite(0), 240)]] * 30, DISTURBANCES[disturbance]) == []


@pytest.mark.slow
def test_poster_gives_no_event_after_someone_passes_it(run_scenes):
    poster = load_sprite(0), 240
    hidden = [[poster, other] for other in pass_by(load_sprite(1, 120), pause_frames=8)]
    events = run_scenes([[poster]] * 10 + hidden + [[poster]] * 30)
    assert len(list_ids("arrived", events)) == 1


def test_head_present_from_the_first_frame_arrives_when_it_sways(run_scenes):
    events = run_scenes([[(load_sprite(0), 240)]] * 15 + [[(load_sprite(0), 242)]] * 20)
    assert 1 <= events[0].time <= 1.7 and list_ids("facing", events) == [1]


@pytest.mark.parametrize(
    ("direction", "contrast", "expected_visits"), [(-1, 0.4, 1), (1, 0.5, 2), (-1, 1, 2)]
)
def test_only_a_faint_head_that_moves_as_a_mirror_image_is_dropped(
    run_scenes, direction, contrast, expected_visits
):
    image = load_sprite(0, contrast=contrast, is_mirrored=True)
    steps = *range(0, 48, 4), *[48] * 18
    scenes = [[(image, 90 - direction * step), (load_sprite(0), 390 - step)] for step in steps]
    assert len(list_ids("arrived", run_scenes([[]] * 2 + scenes))) == expected_visits


@pytest.mark.slow
@pytest.mark.parametrize(("ignore", "expected_visits"), [(None, 32), ((0, 0, 960, 480), 8)])
def test_head_limit_is_logged_and_excludes_ignored_heads(
    estimator, caplog, ignore, expected_visits
):
    wall = Image.new("L", (960, 600), 200)
    crowd = wall.copy()
    for index in range(40):
        sprite = load_sprite(index % 3, 50)
        corner = 120 * (index % 8), 120 * (index // 8)
        crowd.paste(sprite.getchannel("L"), corner, sprite.getchannel("A"))
    tracker, gate, counts = Tracker(estimator, ignore=ignore), Gate(), Counter()
    with caplog.at_level(logging.WARNING):
        for index, frame in enumerate([wall] + [crowd] * 20):
            events = gate.update(tracker.update(frame, index / FPS), index / FPS)
            counts.update(event.event for event in events)
    assert counts["arrived"] == expected_visits
    assert caplog.text.count("limit of 32") == (ignore is None)
