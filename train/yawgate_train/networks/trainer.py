"""The stages of training: the teacher, and then the networks that are exported."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from yawgate.inference.bundle import get_bundled_model_path

from .architectures import ConvNet
from .config import TrainingConfig
from .crop_task import CropTask
from .dataset import Dataset
from .loop import Schedule, train_module
from .proposal_task import ProposalTask
from .teacher import Teacher
from .warm_start import load_network, unfold_batch_norms

_LEARNING_RATE, _WARM_LEARNING_RATE, _TEACHER_LEARNING_RATE = 3e-3, 2e-3, 1e-3
_TEACHER_FRACTION = 0.1
"""Of the steps and of the time. A longer run would memorize the errors of the labels."""


class Trainer:
    """Runs the stages of training on one dataset. They share the pool of negatives."""

    def __init__(
        self, config: TrainingConfig, dataset: Dataset, batch_size: int, checkpoint_path: Path
    ) -> None:
        self.batch_size = batch_size
        self.config, self.dataset, self._checkpoint_path = config, dataset, checkpoint_path
        self.crop_task = CropTask(dataset, batch_size, config.pose_weight)
        patch_count = batch_size if config.finder else batch_size // 2
        self.proposal_task = ProposalTask(dataset, patch_count)
        path = config.proposals or get_bundled_model_path("finder.onnx")
        self._frozen_finder = {"finder": load_network(path, None)}
        digest = hashlib.sha256(dataset.head_table.cpu().numpy().tobytes())
        digest.update(config.start.read_bytes() if config.start else b"")
        settings = replace(config, data=(), backgrounds=Path(), photos=(), close_ups=(), markers=())
        settings = replace(settings, start=None, proposals=None, device=None, successor=False)
        self._fingerprint = f"{settings}, {batch_size}, {digest.hexdigest()}"

    def train_teacher(self, teacher: Teacher) -> None:
        def compute_losses() -> dict[str, Tensor]:
            return self.crop_task.compute_losses({"teacher": teacher}, self._mine_proposals())

        module = nn.ModuleDict({"teacher": teacher, "task": self.crop_task})
        schedule = self._create_schedule(_TEACHER_FRACTION, _TEACHER_LEARNING_RATE)
        checkpoint_path = self._checkpoint_path.with_suffix(".teacher.pt")
        train_module(module, compute_losses, schedule, checkpoint_path, self._fingerprint)
        teacher.freeze()

    def train_networks(self, networks: dict[str, ConvNet], teacher: Teacher | None) -> int:
        """Train all `networks` on the same steps, and return the step count."""
        for network in networks.values():
            if not network.training:
                unfold_batch_norms(network, self.draw_images(network))
        finders = {name: network for name, network in networks.items() if not network.cropper}
        crop_networks = {name: network for name, network in networks.items() if network.cropper}
        module, projection = nn.ModuleDict({**networks, "task": self.crop_task}), None
        if teacher and (verifier := networks.get("verifier")):
            projection = nn.Linear(verifier.readout.in_features, teacher.feature_count)
            module["projection"] = projection

        def compute_losses() -> dict[str, Tensor]:
            losses: dict[str, Tensor] = {}
            if finders:
                losses, proposals = self.proposal_task.compute_losses(finders)
            else:
                proposals = self._mine_proposals()
            if crop_networks:
                losses |= self.crop_task.compute_losses(
                    crop_networks, proposals, teacher, projection
                )
            return losses

        rate = self.config.rate or (_WARM_LEARNING_RATE if self.config.start else _LEARNING_RATE)
        schedule = self._create_schedule(1 - _TEACHER_FRACTION if teacher else 1, rate)
        return train_module(
            module, compute_losses, schedule, self._checkpoint_path, self._fingerprint
        )

    def draw_images(self, network: ConvNet) -> Tensor:
        """Return a batch of the gray levels that `network` is trained on."""
        task = self.crop_task if network.cropper else self.proposal_task
        return network.crop_inputs(task.draw_images())

    @torch.no_grad()
    def _mine_proposals(self) -> Tensor:
        return self.proposal_task.compute_losses(self._frozen_finder)[1]

    def _create_schedule(self, fraction: float, learning_rate: float) -> Schedule:
        seconds = 60 * (self.config.minutes or math.inf)
        return Schedule(math.ceil(fraction * self.config.steps), fraction * seconds, learning_rate)
