import numpy as np
import pytest
from helpers import EMPTY, FACING, head
from PIL import Image, ImageFilter

from yawgate import Box
from yawgate.sources.obstruction import ObstructionDetector

NOISE = np.random.default_rng(0).normal(0, 3, (7, 360, 480)).astype(np.float32)


def blur(pixels, sigma):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(sigma)))


def add_overlay(pixels):
    pixels = np.array(pixels)
    pixels[10:28, 10:200:4] = pixels[325:340, 300:460:4] = 255
    return pixels


FAULTS = {
    "blacked out": lambda pixels: np.full_like(pixels, 16),
    "blacked out under an overlay": lambda pixels: add_overlay(np.full_like(pixels, 16)),
    "covered": lambda pixels: blur(pixels, 60) * 0.4,
    "defocused": lambda pixels: blur(pixels, 6),
}


def get_events(images, heads=()):
    """Return the events and their times, for one image a second."""
    detector, events = ObstructionDetector(), []
    for time, image in enumerate(images):
        pixels = (image + NOISE[time % len(NOISE)]).clip(0, 255).astype(np.uint8)
        if name := detector.update(pixels, time, heads):
            events.append((name, time))
            assert detector.is_obscured == (name == "camera_obscured")
    return events


@pytest.mark.parametrize("start", [0, 9])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_reported_within_30_s_and_so_is_its_end(visits, fault, start):
    clear = visits[EMPTY]
    events = get_events([clear] * start + [FAULTS[fault](clear)] * 40 + [clear] * 8)
    (obscured, obscured_time), (cleared, cleared_time) = events
    assert (obscured, cleared) == ("camera_obscured", "camera_clear")
    assert obscured_time - start <= 30 and cleared_time >= start + 40


def test_dusk_and_infrared_are_no_fault(visits):
    dusk = [visits[EMPTY] * gain for gain in (*np.linspace(1, 0.15, 20), *[0.15] * 40)]
    infrared = [230 - blur(visits[EMPTY], 1) * 0.6] * 40
    assert not get_events([*dusk, *[visits[EMPTY] * 0] * 3, *infrared])


def test_a_visitor_who_fills_the_frame_is_no_fault(visits):
    close_up = np.asarray(Image.fromarray(visits[FACING][120:195, 190:290]).resize((480, 360)))
    images, large_head = [blur(close_up, 6)] * 40, head(0)
    assert get_events(images, [large_head])  # a small head explains no blur
    large_head.box = Box(40, 0, 400, 400)
    assert not get_events(images, [large_head])
