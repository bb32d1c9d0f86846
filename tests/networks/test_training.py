# ruff: noqa: E402
from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    FACING,
    MODELS,
    SAMPLES,
    assert_rejected,
    compute_angle_error,
    read_rows,
    yawgate_train,
)
from PIL import Image

from yawgate import Box, Estimator, InputError, ModelError
from yawgate.detection.proposals import ProposalNetwork
from yawgate.geometry import compute_yaw
from yawgate.inference.model import Model
from yawgate.io.images import to_pixels
from yawgate_train.data.scenes import read_scenes

torch = pytest.importorskip("torch", reason="the encoder extra is not installed")

from yawgate_train.networks import loop
from yawgate_train.networks.build import build_bundle, load_dataset
from yawgate_train.networks.config import TrainingConfig
from yawgate_train.networks.crop_task import CropTask
from yawgate_train.networks.dataset import (
    HeadKind,
    Placement,
    compute_head_axes,
    compute_roll,
    draw_head_windows,
)
from yawgate_train.networks.image_store import ImageStore, create_grid
from yawgate_train.networks.negatives import is_surely_negative

LABELS = SAMPLES / "heads" / "labels.csv"


@pytest.fixture(scope="module", autouse=True)
def use_one_thread():
    torch.set_num_threads(1)  # the test workers share the cores


@pytest.fixture(scope="module")
def config(tmp_path_factory, photo, visits):
    """Two steps on the sample heads and two photos. The test rows name files that do not exist."""
    directory = tmp_path_factory.mktemp("photos")
    photo.save(directory / "a.png")
    Image.fromarray(visits[0]).save(directory / "b.png")
    (directory / "index.csv").write_text("image,split\nb.png,train\nc.png,test\n")
    (directory / "photos.csv").write_text("image,split\na.png,train\nb.png,train\nc.png,test\n")
    (directory / "labels.csv").write_text(
        "image,person,yaw,pitch,x,y,w,h\na.png,a,31,0,170,120,106,106\n"
    )
    (directory / "ignore.csv").write_text("image,x,y,w,h\na.png,380,20,80,80\n")
    return TrainingConfig(
        [LABELS], directory / "index.csv", [directory], device="cpu", steps=2, batch_size=32
    )


@pytest.fixture(scope="module")
def dataset(config):
    return load_dataset(config, read_scenes(config.photos[0]))[0]


@pytest.fixture
def teacher_directory(tmp_path):
    import transformers

    settings = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.Dinov2Model(transformers.Dinov2Config(**settings)).save_pretrained(tmp_path / "t")
    return str(tmp_path / "t")


def compute_yaw_error(graph):
    model, rows = Model(graph), read_rows(LABELS)
    sheets = {name: to_pixels(LABELS.parent / name) for name in {row["image"] for row in rows}}
    crops = [model.cropper(sheets[r["image"]], Box(*(float(r[k]) for k in "xywh"))) for r in rows]
    yaws = compute_yaw(model.run(np.array(crops), ["point"])[0])
    return compute_angle_error(yaws, [float(row["yaw"]) for row in rows]).mean()


def test_window_matches_the_runtime_crop(estimator, visits):
    frame, box = visits[FACING], estimator.estimate(visits[FACING])[0].box
    store = ImageStore([visits[0][:50, :70], frame])
    window = torch.tensor([[1, *box.center, 1.5 * box.w, 0, 1]])
    sampled = 255 * store.sample(window, create_grid(64))[0].numpy()
    assert np.abs(sampled - estimator.model.cropper(frame, box)).mean() < 2


def test_window_labels_follow_rotation_and_mirroring(dataset):
    torch.manual_seed(0)
    heads = dataset.get_heads(dataset.draw_head_indices(HeadKind.PHOTO, 50))
    placement = Placement(*(torch.rand(2, 50) - 0.5), 0.3 + torch.rand(50))
    windows = draw_head_windows(heads, placement, wide_fraction=1)
    nearby = dataset.find_nearby_boxes(windows, torch.zeros(1), torch.zeros(1))
    nearest = nearby.u.abs().argmin(1, keepdim=True)
    for actual, expected in zip(nearby, placement, strict=False):
        assert torch.allclose(actual.gather(1, nearest)[:, 0], expected, atol=1e-4)
    # A window that turns clockwise shows a frontal head leaning left.
    roll = compute_roll(*compute_head_axes(heads._replace(yaw=0 * heads.yaw), windows))
    assert torch.allclose(roll, -windows[:, 4].rad2deg(), atol=1e-3)


def test_negatives_avoid_heads_and_ignore_boxes(dataset):
    image = dataset.get_heads(dataset.draw_head_indices(HeadKind.PHOTO, 1)).image.item()
    windows = torch.tensor([[image, x, y, 190, 0, 1] for x, y in [(223, 173), (420, 60), (60, 60)]])
    assert is_surely_negative(dataset, windows).tolist() == [False, False, True]


def test_label_outside_photos_table_is_rejected(config, tmp_path):
    for name in ("a.png", "b.png", "labels.csv"):
        (tmp_path / name).write_bytes((config.photos[0] / name).read_bytes())
    (tmp_path / "photos.csv").write_text("image\nb.png\n")
    with pytest.raises(InputError, match="not a train row of photos.csv"):
        read_scenes(tmp_path)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"start": MODELS / "finder.onnx"}, ModelError, "network to train"),
        ({"start": MODELS / "default.int8.onnx"}, ModelError, "network to train"),
        ({"start": MODELS / "default.onnx", "finder": True}, ModelError, "network to train"),
        ({"start": LABELS}, ModelError, "network to train"),
        ({"device": "cuda:99"}, InputError, "cuda:99 is not available"),
    ],
)
def test_unusable_option_is_rejected(config, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        build_bundle(replace(config, **options), tmp_path / "m.pt")


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_yaw_is_learned_from_random_weights(config, tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    config = replace(config, photos=(), device=device, steps=200)
    assert compute_yaw_error(build_bundle(config, tmp_path / "m.pt")[""]) < 35  # chance is 90


@pytest.mark.slow
def test_warm_start_keeps_every_network(config, tmp_path, visits, estimator, teacher_directory):
    tables = [config.photos[0] / "labels.csv"]
    config = replace(config, close_ups=tables, markers=tables, start=MODELS / "default.onnx")
    config = replace(config, bundle=True, successor=True, teacher=teacher_directory)
    graphs = build_bundle(config, tmp_path / "m.pt")
    assert compute_yaw_error(graphs[""]) < 12 and compute_yaw_error(graphs["int8"]) < 12
    model = Model(graphs.pop(""), graphs)
    assert sorted(graphs) == ["finder", "finder.int8", "int8", "verifier", "verifier.int8"]
    assert model.int8 is not model and estimator.model.checksum in model.predecessors
    (head,), (expected,) = (e.estimate(visits[FACING]) for e in (Estimator(model), estimator))
    assert head.box.compute_overlap(expected.box) > 0.9 and abs(head.roll - expected.roll) < 3


@pytest.mark.slow
def test_interrupted_run_resumes_to_the_same_model(config, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_STEPS", 2)
    config, compute_losses, steps = (
        replace(config, steps=5),
        CropTask.compute_losses,
        iter(range(9)),
    )
    expected = build_bundle(config, tmp_path / "whole.pt")

    def interrupt_fourth_step(*arguments):
        if next(steps) == 3:
            raise KeyboardInterrupt
        return compute_losses(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CropTask, "compute_losses", interrupt_fourth_step)
        build_bundle(config, tmp_path / "resumed.pt")
    assert build_bundle(config, tmp_path / "resumed.pt") == expected
    with pytest.raises(InputError, match="other data or settings"):
        build_bundle(replace(config, seed=1), tmp_path / "resumed.pt")
    (tmp_path / "resumed.pt").write_bytes(b"PK\x03\x04 truncated")
    with pytest.raises(InputError, match="damaged checkpoint"):
        build_bundle(config, tmp_path / "resumed.pt")


@pytest.mark.slow
def test_command_trains_the_proposal_network(config, tmp_path, visits, estimator):
    options = "encoder", LABELS, "--backgrounds", config.backgrounds, "--finder", "--steps", 2
    options += "--start", MODELS / "finder.onnx", "--batch-size", 32, "-o", tmp_path / "f.onnx"
    assert yawgate_train(*options).returncode == 0
    best = ProposalNetwork((tmp_path / "f.int8.onnx").read_bytes()).propose(visits[FACING])[0]
    assert best.box.compute_overlap(estimator.estimate(visits[FACING])[0].box) > 0.7
    assert_rejected(yawgate_train(*options, "--bundle"), "--finder", "--bundle")
