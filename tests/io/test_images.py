import io

import numpy as np
import pillow_heif
import pytest
from helpers import parse_json_lines, yawgate
from PIL import ExifTags, Image

from yawgate.errors import InputError
from yawgate.io.images import encode_jpeg, to_gray, to_pixels


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_grey_tiff_is_rotated_as_a_png_is(photo, tmp_path, orientation):
    for name in "a.tif", "a.png":
        photo.convert("L").save(tmp_path / name, exif=make_exif(orientation))
    assert np.array_equal(to_pixels(tmp_path / "a.tif"), to_pixels(tmp_path / "a.png"))


@pytest.mark.slow
def test_a_phones_heic_is_read_upright(photo, tmp_path):
    photo.save(tmp_path / "a.png")
    sideways = pillow_heif.from_pillow(photo.rotate(90, expand=True))
    sideways.save(tmp_path / "b.HEIC", exif=make_exif(6).tobytes(), quality=80)
    png, heic = (
        line["heads"][0] for line in parse_json_lines(yawgate("predict", tmp_path, "--json"))
    )
    assert heic["box"] == pytest.approx(png["box"], abs=4)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_truncated_jpeg_is_rejected(photo, tmp_path, progressive):
    photo.save(data := io.BytesIO(), "JPEG", progressive=progressive)
    for missing_count in 100, data.tell() // 2:
        (tmp_path / "a.jpg").write_bytes(data.getvalue()[:-missing_count])
        with pytest.raises(InputError, match="truncated"):
            to_pixels(tmp_path / "a.jpg")


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_a_dark_16_bit_image_stays_dark(photo, tmp_path, name):
    dark = np.asarray(photo.convert("L")) // 4
    Image.fromarray(dark.astype(np.uint16) * 257).save(tmp_path / name)
    assert np.array_equal(to_pixels(tmp_path / name), dark)


@pytest.mark.parametrize("shape", [(40, 40, 3), (40, 40, 4), (300, 300, 3)])
def test_to_gray_is_pillows_at_every_size(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(to_gray(pixels), Image.fromarray(pixels).convert("L"))


def test_encode_jpeg_takes_an_array_or_an_image(photo):
    data = encode_jpeg(np.asarray(photo))
    assert data == encode_jpeg(photo) and Image.open(io.BytesIO(data)).size == photo.size
