import json
import runpy

import cv2
import numpy as np
import onnx
import pytest
from gpiozero import LED
from gpiozero.pins.mock import MockFactory
from helpers import FACING, MODELS, ROOT, compute_angle_error

from yawgate.inference.model import Model


def crop_as_documented(frame, box, metadata):
    """docs/onnx.md, written out without the runtime's code."""
    (width, height), offsets, (x, y, size, _) = metadata["crop_size"], metadata["offsets"], box

    def get_sample_indices(count, before, after, start, limit):
        positions = (
            (np.arange(2 * count) + 0.5) / (2 * count) * (1 + before + after) - before
        ) * size + start
        return np.floor(positions).clip(0, limit - 1).astype(int)

    rows = get_sample_indices(height, offsets["up"], offsets["down"], y, frame.shape[0])
    columns = get_sample_indices(width, offsets["left"], offsets["right"], x, frame.shape[1])
    return (frame[np.ix_(rows, columns)].reshape(height, 2, width, 2).sum(axis=(1, 3)) // 4).astype(
        np.uint8
    )


@pytest.mark.parametrize("name", ["default.onnx", "paper.onnx"])
def test_opencv_gives_the_same_yaw(name, estimator, visits):
    graph, model = onnx.load(MODELS / name), Model(MODELS / name)
    onnx.checker.check_model(graph, full_check=True)
    assert [(opset.domain, opset.version) for opset in graph.opset_import] == [("", 13)]
    metadata, network = (
        json.loads(graph.metadata_props[0].value),
        cv2.dnn.readNetFromONNX(MODELS / name),
    )
    cases = [(frame, head.box) for frame in visits[::9] for head in estimator.estimate(frame)]
    assert len(cases) > 20
    for frame, box in cases:
        crop = crop_as_documented(frame, box, metadata)
        assert np.array_equal(crop, model.cropper(frame, box))
        network.setInput(crop[None, None])
        assert (
            compute_angle_error(
                network.forward("yaw").item(), model.run(crop[None], ["yaw"])[0].item()
            )
            < 0.05
        )


def test_picamera2_example_switches_the_lamp(visits):
    example = runpy.run_path(str(ROOT / "examples" / "picamera2_door.py"))
    lamp, lamp_states, best_frames = LED(17, pin_factory=MockFactory()), [], []

    def generate_frames():
        for index, frame in enumerate(visits):
            yield example["get_luma"](np.pad(frame, ((0, 180), (0, 32))), 480, 360), index / 15
            lamp_states.append(lamp.is_lit)

    example["run_door"](generate_frames(), lamp, best_frames.append)
    assert [(best.head.id, best.image.shape) for best in best_frames] == [
        (1, (360, 480)),
        (3, (360, 480)),
    ]
    assert (lamp_states[10], lamp_states[55], lamp_states[FACING + 10]) == (False, True, False)
