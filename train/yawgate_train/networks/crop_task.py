"""The loss of the networks that read crops, against the labels and optionally a teacher."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .architectures import (
    CORRECTION,
    CROP_OUTPUT_COUNT,
    LOG_SPREAD,
    LOGIT,
    NOSE,
    ROLL,
    ROLL_UNIT_DEGREES,
    SPREAD_UNIT_DEGREES,
)
from .crops import CropBatch, CropSampler
from .dataset import Dataset, HeadKind, compute_angles, compute_roll
from .loading import DEFAULT_DOUBT_DEGREES
from .negatives import NegativePool, is_surely_negative

_PHOTO_POSE_WEIGHT = 0.7
"""Real photos teach what a head is. Their angles are rougher than a render's."""
_ASSUMED_ROLL_WEIGHT = 0.3
"""Without a label the roll is taken as 0, so only the window's rotation is known."""
_LABEL_NOISE_DEGREES = 1.25 * DEFAULT_DOUBT_DEGREES
"""A network is nearer to labels that it has fitted than to a stranger's true yaw, which the spread
must cover. So this noise is added to inexact labels in the spread's loss."""
_TEMPERATURE = 2.0
"""Divides both logits in distillation, so that the teacher's ranking of easy crops counts too."""
_FEATURE_WEIGHT = 0.3


class Targets(NamedTuple):
    """A row for each crop."""

    outputs: Tensor
    """The expected outputs. The logit's column holds a probability, and the spread's is unused."""
    pose_weight: Tensor
    roll_weight: Tensor
    box_weight: Tensor
    score_weight: Tensor


class CropTask(nn.Module):
    """Trains several networks on each batch. Its state is the pool of negatives."""

    def __init__(self, dataset: Dataset, batch_size: int, pose_weight: float) -> None:
        super().__init__()
        self._dataset, self._pose_weight = dataset, pose_weight
        self.sampler = CropSampler(dataset, batch_size)
        self.negatives = NegativePool(dataset, batch_size - self.sampler.head_count)

    def draw_images(self) -> Tensor:
        """Return a batch as training sees it, without changing the pool."""
        windows, _ = self.negatives.draw_windows(self.negatives.windows)
        return self.sampler.draw_batch(windows).images

    def compute_losses(
        self,
        networks: Mapping[str, nn.Module],
        proposals: Tensor,
        teacher: nn.Module | None = None,
        feature_projection: nn.Module | None = None,
    ) -> dict[str, Tensor]:
        """Return each term of the loss by name, and update the pool of negatives.

        `proposals` are the proposal network's mistakes. The frozen `teacher` labels the real crops,
        and the verifier learns its features too, through `feature_projection`.
        """
        windows, pool_indices = self.negatives.draw_windows(proposals)
        batch = self.sampler.draw_batch(windows)
        targets = self._build_targets(batch, is_surely_negative(self._dataset, windows))
        real, negatives = slice(self.sampler.cutout_count, None), slice(len(batch.nose), None)
        expected_score, is_known = (
            targets.outputs[negatives, LOGIT],
            targets.score_weight[negatives],
        )
        if teacher:
            with torch.no_grad():
                teacher_outputs, teacher_features = teacher(batch.images[real])
            targets = _merge_teacher_outputs(targets, batch, teacher_outputs, real)
            expected_score = teacher_outputs[-len(windows) :, LOGIT].sigmoid()
            is_known = torch.ones_like(is_known)

        losses: dict[str, Tensor] = {}
        errors, corrections = [], []
        for name, network in networks.items():
            outputs, features = network(batch.images)
            terms = _compute_terms(outputs, targets, batch)
            if teacher:
                soft = (teacher_outputs[:, LOGIT] / _TEMPERATURE).sigmoid()
                logits = outputs[real, LOGIT] / _TEMPERATURE
                terms["score"] += _TEMPERATURE * F.binary_cross_entropy_with_logits(logits, soft)
            if name == "verifier":
                terms["pose"], terms["roll"] = 0.25 * terms["pose"], 0.25 * terms["roll"]
                if feature_projection:
                    expected = F.batch_norm(teacher_features, None, None, training=True)
                    mismatch = F.mse_loss(feature_projection(features[real]), expected)
                    terms["features"] = _FEATURE_WEIGHT * mismatch
            losses |= {f"{name} {term}": value for term, value in terms.items()}
            outputs = outputs.detach()[negatives]
            errors.append((outputs[:, LOGIT].sigmoid() - expected_score).abs()[:, 0] * is_known)
            corrections.append(outputs[:, CORRECTION])
        self.negatives.update(windows, pool_indices, torch.stack(errors).mean(0), corrections[0])
        return losses

    def _build_targets(self, batch: CropBatch, is_negative: Tensor) -> Targets:
        heads, is_on_head = batch.heads, batch.is_on_head.float()
        offset = batch.correction.norm(dim=1)
        outputs = torch.zeros(len(offset), CROP_OUTPUT_COUNT)
        outputs[:, NOSE], outputs[:, CORRECTION] = batch.nose, batch.correction
        # A badly placed head scores lower, so that a score also vouches for the box.
        outputs[:, LOGIT] = ((1.5 - offset / 0.6).clamp(0.3, 1) * is_on_head)[:, None]
        outputs[:, ROLL] = compute_roll(batch.nose, batch.up)[:, None] / ROLL_UNIT_DEGREES
        photo_weight = _PHOTO_POSE_WEIGHT * (DEFAULT_DOUBT_DEGREES / heads.doubt).clamp(max=1)
        is_posed = heads.kind <= HeadKind.STUDIO.value
        pose_weight = torch.where(is_posed, self._pose_weight, photo_weight) * is_on_head
        pose_weight *= (1.4 - offset / 0.4).clamp(0.15, 1)
        # Roll is undefined when the nose points straight up or down.
        roll_weight = pose_weight * (1 - batch.nose[:, 2].square())
        roll_weight *= torch.where(heads.roll.isnan(), _ASSUMED_ROLL_WEIGHT, 1.0)
        box_weight = torch.where(heads.doubt > 0, 0.7, 1.0) * is_on_head
        count = len(is_negative)
        weights = F.pad(torch.stack([pose_weight, roll_weight, box_weight]), (0, count))
        score_weight = torch.cat([torch.ones_like(offset), is_negative.float()])
        return Targets(
            F.pad(outputs, (0, 0, 0, count)), weights[0], weights[1], weights[2], score_weight
        )


def _merge_teacher_outputs(
    targets: Targets, batch: CropBatch, taught: Tensor, real: slice
) -> Targets:
    """Average inexact labels with the teacher's outputs, and use those where there is no label."""
    outputs, pose_weight, roll_weight, box_weight, score_weight = (t.clone() for t in targets)
    negative_count, score = len(outputs) - len(batch.nose), taught[:, LOGIT].sigmoid()[:, 0]
    label_share = F.pad(torch.where(batch.heads.doubt > 0, 0.5, 1.0), (0, negative_count))[
        real, None
    ]
    for columns in (NOSE, CORRECTION):
        outputs[real, columns] = torch.lerp(taught[:, columns], outputs[real, columns], label_share)
    has_roll = F.pad(~batch.heads.roll.isnan(), (0, negative_count))[real]
    outputs[real, ROLL] = torch.where(has_roll[:, None], outputs[real, ROLL], taught[:, ROLL])
    roll_weight[real] *= torch.where(has_roll, 1.0, 0.7 / _ASSUMED_ROLL_WEIGHT)
    for weight in (pose_weight, box_weight):
        weight[-negative_count:] = 0.4 * score[-negative_count:]
    # Where the teacher disagrees, the head is unlabeled or the augmentation has hidden it.
    score_weight[real] *= 0.4 * (1 - (score - outputs[real, LOGIT][:, 0]).abs())
    return Targets(outputs, pose_weight, roll_weight, box_weight, score_weight)


def _compute_terms(outputs: Tensor, targets: Targets, batch: CropBatch) -> dict[str, Tensor]:
    differences = outputs - targets.outputs
    nose_error = (differences[:, :2].square().sum(1) + 1e-4).sqrt() + 0.5 * differences[:, 2].abs()
    box_error = (differences[:, CORRECTION].square() + 1e-4).sqrt().sum(1)
    roll_error = differences[:, ROLL].abs()[:, 0]
    score_error = F.binary_cross_entropy_with_logits(
        outputs[:, LOGIT], targets.outputs[:, LOGIT], reduction="none"
    )[:, 0]

    head_outputs = outputs[: len(batch.nose)]
    noise = _LABEL_NOISE_DEGREES * (batch.heads.doubt > 0) * torch.randn(len(head_outputs))
    yaw_error = compute_angles(head_outputs[:, NOSE].detach()) - compute_angles(batch.nose)
    yaw_error = ((yaw_error[:, 0] + noise + 180) % 360 - 180).abs()
    excess = ((yaw_error + 0.5) / SPREAD_UNIT_DEGREES).log() - head_outputs[:, LOG_SPREAD][:, 0]
    spread_error = torch.maximum(0.9 * excess, -0.1 * excess)  # least at the 90th percentile
    return {
        "pose": 1.4 * (targets.pose_weight * nose_error).mean(),
        "roll": 0.7 * (targets.roll_weight * roll_error).mean(),
        "box": (targets.box_weight * box_error).mean(),
        "score": (targets.score_weight * score_error).mean(),
        "spread": 0.15 * (batch.is_on_head * spread_error).mean(),
    }
