import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from helpers import (
    DATA,
    EMPTY,
    MODELS,
    compute_angle_error,
    load_rendered_head,
    needs_data,
    read_rows,
)
from PIL import Image

from yawgate import Box, Estimator, InputError, ModelError
from yawgate.geometry import compute_yaw

TRUE_BOX, TRUE_YAW = Box(170, 120, 106, 106), 31.5


def test_finds_the_head_in_clutter(estimator, photo):
    (head,) = estimator.estimate(photo)
    assert compute_angle_error(head.yaw, TRUE_YAW) < 10
    assert head.box.compute_intersection(TRUE_BOX) > 0.8 * TRUE_BOX.w**2


@pytest.mark.parametrize("box", [TRUE_BOX, (188, 150, 72, 78), (150, 100, 150, 150)])
def test_head_box_and_face_box_give_the_same_yaw(estimator, photo, box):
    (head,) = estimator.estimate(photo, box)
    assert compute_angle_error(head.yaw, estimator.estimate(photo)[0].yaw) < 3


def test_heads_are_sorted_by_size_at_every_yaw(estimator):
    scene, truth = Image.new("RGB", (900, 260), (200, 195, 185)), []
    for left, size, yaw in [(0, 256, -90), (270, 210, 180), (500, 170, 0), (700, 128, 90)]:
        tile, true_yaw = load_rendered_head(yaw)
        tile = tile.resize((size, size))
        scene.paste(tile, (left, 260 - size), tile)
        truth.append(true_yaw)
    assert compute_angle_error([head.yaw for head in estimator.estimate(scene)], truth).max() < 15


def test_empty_images_give_no_head(estimator, visits):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)
    blanks = [np.full(shape, 90, np.uint8) for shape in [(1, 1), (3, 900), (480, 640), (50, 50, 3)]]
    for image in [visits[EMPTY], noise, np.zeros((99, 99), np.uint8), *blanks]:
        assert estimator.estimate(image) == []
    assert estimator.estimate(blanks[2], (100, 100, 80, 80)) == []


def to_16_bit(photo):
    return Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257)


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        *((f"a.{suffix}", Image.Image.copy) for suffix in ("jpg", "png", "webp", "bmp", "tiff")),
        *(
            (f"{mode}.png", lambda p, mode=mode: p.convert(mode))
            for mode in ("L", "P", "RGBA", "LA")
        ),
        ("cmyk.jpg", lambda photo: photo.convert("CMYK")),
        ("deep.png", to_16_bit),
        ("deep.tiff", to_16_bit),
    ],
)
def test_every_format_gives_the_same_yaw(estimator, photo, tmp_path, name, convert):
    convert(photo).save(tmp_path / name, **({} if "tiff" in name else {"quality": 95}))
    (head,), (expected,) = estimator.estimate(tmp_path / name), estimator.estimate(photo)
    lossy = name.endswith(("jpg", "webp")) or name == "P.png"
    assert compute_angle_error(head.yaw, expected.yaw) < (2.5 if lossy else 0.01)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
def test_exif_rotation_is_undone(estimator, photo, tmp_path, suffix):
    exif, path = Image.Exif(), tmp_path / f"phone.{suffix}"
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(path, exif=exif)
    for image in (path, Image.open(path)):
        assert estimator.estimate(image)[0].box.compute_overlap(TRUE_BOX) > 0.8


def test_array_views_match_their_copies(estimator, photo):
    gray = np.asarray(photo.convert("L"))
    padded = np.pad(gray, ((0, 0), (0, 32)))[:, :480]
    for box in (None, TRUE_BOX):
        expected = estimator.estimate(gray, box)
        assert estimator.estimate(padded, box) == expected
        for color in (np.asarray(photo), np.asarray(photo.convert("RGBA"))):
            assert estimator.estimate(color, box) == expected


def test_color_and_gray_crops_agree_on_and_off_the_frame(estimator):
    random = np.random.default_rng(0)
    gray = random.integers(0, 256, (40, 50), np.uint8)
    for x, y, size in random.uniform((-150, -150, 0.1), (150, 150, 200), (300, 3)):
        box, crop = Box(x, y, size, size), estimator.model.cropper
        assert np.array_equal(crop(np.dstack([gray] * 3), box), crop(gray, box))


@pytest.mark.parametrize(
    ("image", "box", "cause"),
    [
        (np.zeros((9, 9)), None, "uint8"),
        (np.zeros((9, 9, 2), np.uint8), None, "h, w"),
        (np.zeros((0, 9), np.uint8), None, "no pixels"),
        (np.broadcast_to(np.uint8(0), (12000, 12000)), None, "megapixels"),
        (None, None, "NoneType"),
        (np.zeros((9, 9), np.uint8), (1, 2, 3), "four numbers"),
        (np.zeros((9, 9), np.uint8), (1, 2, 0, 3), "positive"),
        (np.zeros((9, 9), np.uint8), (np.nan, 2, 3, 3), "finite"),
        (np.zeros((9, 9), np.uint8), (50, 2, 3, 3), "outside"),
    ],
)
def test_bad_input_names_its_cause(estimator, image, box, cause):
    with pytest.raises(InputError, match=cause):
        estimator.estimate(image, box)


def test_damaged_foreign_and_newer_models_are_rejected(tmp_path):
    good = (MODELS / "default.onnx").read_bytes()
    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 1
    newer = onnx.load_from_string(good)
    metadata = newer.metadata_props[0]
    metadata.value = json.dumps(json.loads(metadata.value) | {"format_version": 3})
    for content, cause in [
        (good[:5000], "damaged"),
        (b"", "damaged"),
        (flipped, "checksum"),
        ((MODELS / "finder.onnx").read_bytes(), "not one made by yawgate"),
        (newer.SerializeToString(), "upgrade yawgate"),
        (good.replace(b'"format_version": 2, ', b'"format_version":1e9,'), "upgrade yawgate"),
    ]:
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            Estimator(tmp_path / "m.onnx")


@pytest.mark.slow
@needs_data
def test_yaw_error_on_real_photos(estimator):
    rows = read_rows(DATA / "pointing04/labels.csv")
    rows = [row for row in rows if row["split"] == "test" and abs(float(row["pitch"])) <= 30]
    yaws = [estimator.estimate(DATA / "pointing04" / row["image"])[0].yaw for row in rows]
    assert compute_angle_error(yaws, [float(row["yaw"]) for row in rows]).mean() <= 9.5


def test_threads_may_share_an_estimator(estimator, visits):
    frames = visits[60:110]
    alone = [estimator.estimate(frame) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(estimator.estimate, frames)) == alone


def test_int8_model_matches_the_float_model(estimator, visits):
    model = estimator.model
    assert model.int8 is not model and len(model.graph) <= 1_000_000
    crops = np.array([model.cropper(f, h.box) for f in visits[::5] for h in estimator.estimate(f)])
    exact, quantized = (compute_yaw(m.run(crops, ["point"])[0]) for m in (model, model.int8))
    assert len(crops) > 40 and compute_angle_error(exact, quantized).mean() < 0.6


@needs_data
def test_backlit_face_and_cut_head_are_found_but_not_a_dog(estimator):
    (backlit,), (cut,) = (
        estimator.estimate(DATA / "reports" / f"{n}.png") for n in ("backlight", "edge")
    )
    assert compute_angle_error(backlit.yaw, 10) <= 15 and backlit.spread <= 30
    assert cut.box.x < 0 and compute_angle_error(cut.yaw, 9) <= 15
    assert estimator.estimate(DATA / "reports/dog.png") == []
