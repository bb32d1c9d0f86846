import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from yawgate import Box
from yawgate.inference.crop import Cropper, Offsets

FRAME = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)
coordinates = st.floats(-150, 150)


@given(coordinates, coordinates, st.floats(0.1, 200), st.integers(1, 3))
def test_crop_is_the_mean_of_its_clamped_samples(x, y, size, samples):
    cropper = Cropper(8, 6, Offsets(0.25, 0.1, 0.3, 0), samples)
    columns, rows = cropper.get_sample_positions(samples)
    xs = np.floor(x + size * columns).clip(0, 49).astype(int)
    ys = np.floor(y + size * rows).clip(0, 39).astype(int)
    sums = FRAME[np.ix_(ys, xs)].reshape(6, samples, 8, samples).sum(axis=(1, 3))
    assert np.array_equal(cropper(FRAME, Box(x, y, size, size)), sums // samples**2)


def test_color_crop_gives_the_pose_of_the_gray_crop(estimator, photo):
    frames = np.asarray(photo), np.asarray(photo.convert("L"))
    (color,), (gray,) = (estimator.predictor.predict(f, [Box(170, 120, 106, 106)]) for f in frames)
    assert abs(color.yaw - gray.yaw) < 1 and abs(color.score - gray.score) < 0.01


def test_color_crop_keeps_the_detail_of_each_channel():
    cropper = Cropper(25, 20, Offsets(0, 0, 0, 0))
    for channel in range(3):
        frame = np.zeros((40, 50, 3), np.uint8)
        frame[:, 24:, channel] = 200
        assert np.ptp(cropper(frame, Box(0, 0, 50, 40))) >= 50
