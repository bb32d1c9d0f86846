"""Estimates how a camera stretches, rolls, shears and keystones heads, and undoes it on each crop.

A new mapping cannot undo it, since the encoder's errors on distorted heads differ by person. The
search needs no labels: the encoder's spread is narrowest when heads have their true shape.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from yawgate.geometry import Floats, wrap_angle
from yawgate.inference.model import Model
from yawgate.io.images import GrayImage

from ..data.tables import Entry, Label
from ..data.views import HeadLocator, sample_views
from .assembly import create_builder, rename_tensors, serialize_model
from .encoder import Encoder

_CROP_COUNT = 192
"""Half estimate each parameter within about 0.03, and the other half validate them."""
_SEARCH_STEP = 0.15
"""Of each parameter. Over a smaller step, the blur of resampling hides the gradient."""
_SEARCH_ROUNDS = 3
"""Each moves a parameter by two steps at most."""
_MIN_PARAMETER = 0.06
"""The encoder is trained to be invariant to this much."""
_MIN_GAIN = 0.02
"""In log spread: 2% narrower. On undistorted turns of five people, no parameter gains that much."""
_CHANCE_GAIN = 0.16
"""In log spread, divided by the number of people: twice what one person's own shape gave."""
_HEAD_FRACTION = 2 / 3
"""Of a crop's width."""
_MIN_DEPTH = 0.2
"""Relative to the head's center. It keeps a strong keystone's horizon out of the crop."""


class Distortion(NamedTuple):
    """The geometric distortion that all heads of one camera share."""

    stretch: float = 0.0
    """The logarithm of the factor by which heads are too wide."""
    roll: float = 0.0
    """In radians, clockwise."""
    shear: float = 0.0
    """A row's shift to the right, divided by its distance down."""
    keystone: float = 0.0
    """The fraction by which the chin seems nearer than the head's center, and the crown further."""

    def __str__(self) -> str:
        parts = (
            f"{math.exp(abs(self.stretch)):.2f} times too {'wide' if self.stretch > 0 else 'tall'}",
            f"rolled by {abs(math.degrees(self.roll)):.0f} degrees",
            f"sheared by {abs(math.degrees(math.atan(self.shear))):.0f} degrees",
            f"{2 * abs(self.keystone):.0%} wider at the {'chin' if self.keystone > 0 else 'crown'}",
        )
        return " and ".join(part for part, amount in zip(parts, self, strict=True) if amount)

    def to_metadata(self) -> dict[str, float]:
        """Return the `lens` entry of a model's metadata."""
        keys = "stretch", "roll", "slant", "keystone"
        return {key: round(value, 3) for key, value in zip(keys, self, strict=True)}

    def to_matrix(self) -> Floats:
        """Return the area-preserving linear part, from a true (right, down) to the camera's."""
        cos, sin, scale = math.cos(self.roll), math.sin(self.roll), math.exp(self.stretch / 2)
        rotation = np.array([[cos, -sin], [sin, cos]])
        matrix: Floats = np.diag([scale, 1 / scale]) @ [[1, self.shear], [0, 1]] @ rotation
        return matrix

    def compute_taps(self, height: int, width: int) -> list[tuple[NDArray[np.int32], Floats]]:
        """Return the four bilinear taps that undistort a crop, each flat indices and weights."""
        center = (np.array([width, height]) - 1) / 2
        pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
        radius = _HEAD_FRACTION * center
        points = (pixels - center) / radius
        # The perspective division leaves the crown and the chin in place.
        depth = np.maximum(1 - self.keystone * points[..., 1:], _MIN_DEPTH)
        projected = radius * ((points - [0, self.keystone]) / depth)
        sources = (projected @ self.to_matrix().T + center).clip(0, 2 * center)
        corner = np.minimum(sources.astype(np.int32), 2 * center - 1)
        return [
            (
                ((corner + step) @ [1, width]).astype(np.int32),
                (1 - np.abs(sources - corner - step)).prod(axis=-1).astype(np.float32),
            )
            for step in ((0, 0), (0, 1), (1, 0), (1, 1))
        ]

    def undistort(self, crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Resample `crops` (n, height, width)."""
        flat, taps = crops.reshape(len(crops), -1), self.compute_taps(*crops.shape[1:])
        total = sum(flat.take(indices, 1) * weights for indices, weights in taps)
        return np.asarray(total + 0.5).astype(np.uint8)


class HeadCrop(NamedTuple):
    """An input of `estimate_distortion`."""

    person: str
    crop: GrayImage
    yaw: float = math.nan
    """NaN unless a table gives it."""


def adapt_to_camera(
    encoder: Encoder, entries: Sequence[Entry]
) -> tuple[Encoder, Distortion | None]:
    """Return the distortion of the images of `entries`, if any, and an encoder that undoes it."""
    locator, heads = HeadLocator(encoder.estimator), []
    for view in sample_views(entries, _CROP_COUNT):
        if head := locator(view):
            crop = encoder.model.cropper(view.frame, head.box)
            yaw = view.yaw if isinstance(view.entry, Label) else math.nan
            heads.append(HeadCrop(view.entry.person, crop, yaw))
    distortion = estimate_distortion(heads, encoder.model)
    return prepend_undistortion(distortion, encoder) if distortion else encoder, distortion


def estimate_distortion(heads: Sequence[HeadCrop], model: Model) -> Distortion | None:
    """Return the distortion of `heads`, if undoing it clearly helps on a held-out half."""
    if len(heads) < 2:
        return None
    order = np.random.default_rng(0).permutation(len(heads))[:_CROP_COUNT]
    heads = [heads[index] for index in order.tolist()]
    crops, yaws = np.array([head.crop for head in heads]), np.array([head.yaw for head in heads])
    held_out = crops[1::2]
    min_gain = max(_MIN_GAIN, _CHANCE_GAIN / len({head.person for head in heads}))
    best = _prune_parameters(_minimize_loss(crops[::2], model), held_out, model, min_gain)

    def sum_errors(distortion: Distortion) -> float:
        (predicted,) = model.run(distortion.undistort(crops), ["yaw"])
        return float(np.nansum(np.abs(wrap_angle(predicted[:, 0] - yaws))))

    gain = _compute_loss(Distortion(), held_out, model) - _compute_loss(best, held_out, model)
    return best if gain > min_gain and sum_errors(best) <= sum_errors(Distortion()) else None


def _compute_loss(distortion: Distortion, crops: NDArray[np.uint8], model: Model) -> float:
    return float(np.log(model.run(distortion.undistort(crops), ["spread"])[0]).mean())


def _minimize_loss(crops: NDArray[np.uint8], model: Model) -> Distortion:
    """Coordinate descent: each parameter moves to the minimum of a three-point parabola."""
    parameters = np.zeros(len(Distortion._fields))
    for _ in range(_SEARCH_ROUNDS):
        previous = parameters.copy()
        for step in _SEARCH_STEP * np.eye(len(parameters)):
            candidates = (Distortion(*parameters + k * step) for k in (-1, 0, 1))
            below, current, above = (_compute_loss(c, crops, model) for c in candidates)
            curvature = max(below + above - 2 * current, abs(below - above) / 4, 1e-9)
            parameters += step * (below - above) / (2 * curvature)
        if np.abs(parameters - previous).max() < _MIN_PARAMETER:
            break
    return Distortion(*np.where(np.abs(parameters) < _MIN_PARAMETER, 0, parameters).tolist())


def _prune_parameters(
    best: Distortion, crops: NDArray[np.uint8], model: Model, min_gain: float
) -> Distortion:
    """Zero the parameters that gain little: a spurious roll keeps the spread but biases yaw."""
    for name in [name for name, amount in best._asdict().items() if amount]:
        simpler = best._replace(**{name: 0.0})
        if _compute_loss(simpler, crops, model) - _compute_loss(best, crops, model) < min_gain:
            best = simpler
    return best


def prepend_undistortion(distortion: Distortion, encoder: Encoder) -> Encoder:
    """Return the same encoder, with the resampling as the first nodes of its graph."""
    model, cropper = encoder.model, encoder.model.cropper
    network = onnx.load_from_string(model.graph)
    graph = create_builder(network, "lens")
    add = graph.add_node
    flat = add("Flatten", graph.add_float_cast("crop"))
    terms = [
        add(
            "Mul", add("Gather", flat, graph.add_constant([indices], "", np.int32), axis=1), weights
        )
        for indices, weights in distortion.compute_taps(cropper.height, cropper.width)
    ]
    resampled = reduce(lambda total, term: add("Add", total, term), terms)
    # The box correction and the roll describe the camera's image, so they are distorted again.
    names = {name: f"{graph.prefix}_{name}" for name in ("correction", "roll")}
    graph.merge_model(rename_tensors(network, names | {"crop": resampled}))
    to_camera = np.eye(3)
    to_camera[:2, :2] = distortion.to_matrix()
    add("MatMul", names["correction"], to_camera.T, name="correction")
    if "roll" in model.outputs:  # linearized at 0, since the C export has no Sin or Cos
        right, up = -to_camera[0, 1], to_camera[1, 1]
        scaled = add("Mul", names["roll"], [1 / (right**2 + up**2)])
        roll = add("Add", scaled, [math.degrees(math.atan2(right, up))])
        add("Clip", roll, -180.0, 180.0, name="roll")
    metadata = {
        "symmetric": model.symmetric and not (distortion.roll or distortion.shear),
        "trained_on": model.metadata["trained_on"],
    }
    feature_count = encoder.mapping.n_features_in_
    serialized = serialize_model(graph, model.outputs, cropper, feature_count, model, **metadata)
    return Encoder(Model(serialized))
