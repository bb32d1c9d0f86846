"""A pretrained vision transformer that is fine-tuned on the crops, and then distilled.

A few thousand real photos are too few for a small network to generalize from. The teacher labels
every augmented crop of them, and those in ignore boxes too.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from yawgate.errors import ModelError, describe_error
from yawgate.extras import import_extra

from .architectures import CROP_OUTPUT_COUNT, standardize_images, use_bfloat16

_GRID_SIDE = 7
"""Patches along each side of a crop."""
_TOKEN_FEATURES, _HIDDEN_FEATURES = 32, 256


class Teacher(nn.Module):
    """`name` is a DINOv2 model's name on the Hugging Face Hub, or its directory."""

    def __init__(self, name: str) -> None:
        super().__init__()
        transformers = import_extra("transformers", "encoder", "--teacher")
        try:
            with torch.device("cpu"):
                backbone = transformers.Dinov2Model.from_pretrained(name, dtype=torch.float32)
        except (OSError, ValueError) as error:
            raise ModelError(f"--teacher {name}: {describe_error(error)}") from error
        self.backbone = backbone.to(torch.empty(0).device)
        self.feature_count: int = backbone.config.hidden_size
        self._input_side: int = _GRID_SIDE * backbone.config.patch_size
        embeddings = backbone.embeddings
        embeddings.position_embeddings = _resize_positions(embeddings.position_embeddings.detach())
        self.token_projection = nn.Linear(self.feature_count, _TOKEN_FEATURES)
        width = self.feature_count + _TOKEN_FEATURES * _GRID_SIDE**2
        readout = nn.Linear(_HIDDEN_FEATURES, CROP_OUTPUT_COUNT)
        self.head = nn.Sequential(nn.Linear(width, _HIDDEN_FEATURES), nn.GELU(), readout)

    def freeze(self) -> None:
        self.requires_grad_(False).eval()
        if self.backbone.device.type == "cuda":
            self.backbone.bfloat16()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs and the class token, a row for each crop of gray levels."""
        pixels = F.interpolate(
            standardize_images(crops)[:, None], self._input_side, mode="bilinear"
        )
        with use_bfloat16(crops.device, self.training):
            pixels = pixels.to(self.backbone.dtype).expand(-1, 3, -1, -1)
            tokens = self.backbone(pixels).last_hidden_state.float()
        patches = F.gelu(self.token_projection(tokens[:, 1:])).flatten(1)
        return self.head(torch.cat([tokens[:, 0], patches], 1)), tokens[:, 0]


def _resize_positions(table: Tensor) -> nn.Parameter:
    """Resize the position embeddings once, which the backbone would do in every pass."""
    side = round((table.shape[1] - 1) ** 0.5)
    grid = table[:, 1:].mT.unflatten(2, (side, side))
    grid = F.interpolate(grid, _GRID_SIDE, mode="bicubic", antialias=True)
    return nn.Parameter(torch.cat([table[:, :1], grid.flatten(2).mT], 1))
