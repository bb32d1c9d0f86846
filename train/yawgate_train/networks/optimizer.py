"""Muon for the convolutions and AdamW for the rest, in a form that a CUDA graph can replay."""

import torch
from torch import Tensor, nn

from .architectures import use_bfloat16

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.05
_BACKBONE_RATE_FACTOR = 0.1
"""A pretrained backbone forgets its pretraining at the rate that suits new layers."""


class Optimizer:
    """Optimizes the parameters of `module` that require a gradient."""

    def __init__(self, module: nn.Module) -> None:
        self._matrices: list[Tensor] = []
        groups: dict[float, list[Tensor]] = {}
        for name, parameter in module.named_parameters():
            if name.endswith("matrix"):
                self._matrices.append(parameter)
            else:
                factor = _BACKBONE_RATE_FACTOR if "backbone" in name else 1.0
                groups.setdefault(factor, []).append(parameter)
        self.learning_rate = torch.zeros(())
        self.momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        is_cuda = self.learning_rate.is_cuda
        self.adam = torch.optim.AdamW(
            [
                {"params": p, "lr": torch.zeros(()), "factor": factor}
                for factor, p in groups.items()
            ],
            betas=(0.9, 0.98),
            weight_decay=0.0,
            fused=True,
            capturable=is_cuda,
        )

    @torch.no_grad()
    def step(self) -> None:
        for group in self.adam.param_groups:
            group["lr"].copy_(self.learning_rate * group["factor"])
        self.adam.step()
        for matrix, momentum in zip(self._matrices, self.momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            with use_bfloat16(matrix.device):
                update = _orthogonalize_matrix(matrix.grad.lerp(momentum, _MOMENTUM))
            scale = 0.2 * max(matrix.shape) ** 0.5  # AdamW's step size, so that they share a rate
            matrix.sub_(self.learning_rate * (_WEIGHT_DECAY * matrix + scale * update))


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1, by five Newton-Schulz steps (Jordan et al., Muon)."""
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
