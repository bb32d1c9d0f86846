import numpy as np
import pytest
from PIL import Image, ImageDraw

from yawgate_train.fitting.uniform_background import find_blobs_on_uniform_background


@pytest.mark.parametrize("height", [300, 620], ids=["shoulders", "whole body"])
def test_head_is_cut_at_the_neck_on_a_gradient_with_a_dark_border(height):
    wall = Image.fromarray(np.tile(np.linspace(130, 230, 480), (height, 1)).astype(np.uint8))
    draw = ImageDraw.Draw(wall)
    draw.ellipse((205, 60, 275, 150), 60)
    draw.rectangle((222, 140, 258, 175), 70)
    draw.rounded_rectangle((150, 168, 330, 400), 25, 40)
    draw.rectangle((185, 400, 295, 590), 50)
    draw.rectangle((0, 0, 479, height - 1), outline=0, width=14)
    (blob,) = find_blobs_on_uniform_background(np.asarray(wall))
    assert blob.head.center == pytest.approx((240, 105), abs=12)
    assert blob.head.w == pytest.approx(90, rel=0.2)
