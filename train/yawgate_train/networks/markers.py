"""Relabels photos whose angles only say where a person was asked to look."""

from collections.abc import Sequence

import numpy as np
import torch

from yawgate.geometry import Box, Floats

from .architectures import ENCODER_CROPPER, NOSE, ConvNet
from .dataset import HeadLabel, LabeledImage, compute_angles

_MAX_OFFSET_DEGREES = 12
"""Each person sits and aims a little off, by the same angle at every marker."""


@torch.no_grad()
def relabel_markers(images: Sequence[LabeledImage], encoder: ConvNet) -> None:
    """Replace each head's angles by the trained `encoder`'s, as far as its marker allows.

    `images` show one person.
    """
    heads = [(image, index) for image in images for index in range(len(image.heads))]
    labels = [image.heads[index] for image, index in heads]
    crops = [
        ENCODER_CROPPER(image.pixels, Box.from_center(label.x, label.y, label.size))
        for (image, _), label in zip(heads, labels, strict=True)
    ]
    batches = torch.as_tensor(np.array(crops)).float().split(256)
    nose = torch.cat([encoder(batch)[0][:, NOSE] for batch in batches])
    predicted = compute_angles(nose).double().cpu().numpy()
    low, high = _compute_plausible_angles(labels)
    offset = np.median(predicted - (low + high) / 2, axis=0)
    offset = offset.clip(-_MAX_OFFSET_DEGREES, _MAX_OFFSET_DEGREES)
    predicted = predicted.clip(low + offset, high + offset)
    for (image, index), (yaw, pitch) in zip(heads, predicted.tolist(), strict=True):
        image.heads[index] = image.heads[index]._replace(yaw=yaw, pitch=pitch)


def _compute_plausible_angles(labels: Sequence[HeadLabel]) -> tuple[Floats, Floats]:
    """Return bounds on yaw and pitch. People turn their eyes too, so markers overstate a turn."""
    angles = np.array([(label.yaw, label.pitch) for label in labels])
    yaw, pitch = angles.T
    is_steep = np.abs(pitch) > 45
    least_yaw = yaw * (1 - 0.22 * np.minimum((yaw / 90) ** 2, 1) - 0.15 * is_steep)
    least = np.column_stack([least_yaw, 0.55 * pitch])
    tolerance = np.column_stack([3 + 5 * is_steep, np.full(len(yaw), 6)])
    return np.minimum(angles, least) - tolerance, np.maximum(angles, least) + tolerance
