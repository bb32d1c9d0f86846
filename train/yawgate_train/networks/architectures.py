"""The three networks. Each is a plain stack of convolutions, which every engine runs well."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from yawgate.detection.verifier import VERIFIER_CROPPER
from yawgate.inference.crop import Cropper, Offsets

from ..export.graphs import TONE_VARIANCE_FLOOR

ENCODER_CROPPER = Cropper(64, 64, Offsets(*[0.25] * 4))
CROP_SIDE = VERIFIER_CROPPER.width
"""A training crop is the verifier's. Its center is the encoder's, since their scale is equal."""
CROP_SPAN = 1 + 2 * VERIFIER_CROPPER.offsets.left
"""The width of a training crop, in head boxes."""

# Each layer is its output channels, kernel size, stride and padding.
ENCODER_LAYERS = (
    *((32, 6, 4, 1), (32, 3, 1, 1), (48, 3, 2, 1), (48, 3, 1, 1)),
    *((96, 3, 2, 1), (96, 3, 1, 1), (128, 3, 2, 1), (128, 2, 1, 0)),
)
VERIFIER_LAYERS = *ENCODER_LAYERS[:-1], (128, 3, 1, 0)
PROPOSAL_LAYERS = (32, 6, 4, 1), (32, 4, 2, 1), (48, 3, 1, 1), (48, 3, 1, 1), (48, 1, 1, 0)
ARCHITECTURES: dict[str, tuple[Sequence[tuple[int, ...]], Cropper | None]] = {
    "encoder": (ENCODER_LAYERS, ENCODER_CROPPER),
    "verifier": (VERIFIER_LAYERS, VERIFIER_CROPPER),
    "finder": (PROPOSAL_LAYERS, None),
}

# The output columns of a network that reads crops.
NOSE, CORRECTION, LOGIT = slice(0, 3), slice(3, 6), slice(6, 7)
LOG_SPREAD, ROLL = slice(7, 8), slice(8, 9)
CROP_OUTPUT_COUNT = 9
SPREAD_UNIT_DEGREES, ROLL_UNIT_DEGREES = 12.0, 57.3
"""The spread at an output of 0, and the roll at an output of 1."""


def standardize_images(images: Tensor) -> Tensor:
    """Apply the exported graph's first two operators to (n, height, width) gray levels."""
    tones = images.sqrt()
    variance, mean = torch.var_mean(tones, (1, 2), correction=0, keepdim=True)
    return (tones - mean) * (variance + TONE_VARIANCE_FLOOR).rsqrt()


def use_bfloat16(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Autocast where the hardware has bfloat16; without it, float32 is many times faster."""
    is_cuda = device.type == "cuda"
    is_supported = (
        torch.cuda.is_bf16_supported(False) if is_cuda else torch.cpu._is_avx512_bf16_supported()
    )
    device_type = "cuda" if is_cuda else "cpu"
    return torch.autocast(
        device_type, torch.bfloat16, enabled and is_supported, cache_enabled=False
    )


class ConvBlock(nn.Module):
    """Convolution, batch norm and ReLU. The kernel is stored as a matrix, which Muon needs."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, padding: int) -> None:
        super().__init__()
        self.size, self.stride, self.padding = size, stride, padding
        fan_in = inputs * size * size
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.02)

    def get_kernel(self) -> Tensor:
        return self.matrix.view(len(self.matrix), self.size, self.size, -1).permute(0, 3, 1, 2)

    def convolve(self, x: Tensor) -> Tensor:
        if x.shape[1] > 1:
            return F.conv2d(x, self.get_kernel(), None, self.stride, self.padding)
        # With one input channel, a matrix product is much faster than cuDNN's convolution.
        padded = F.pad(x[:, 0], [self.padding] * 4)
        patches = padded.unfold(1, self.size, self.stride).unfold(2, self.size, self.stride)
        return F.linear(patches.flatten(3), self.matrix).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu_(self.norm(self.convolve(x)))


class ConvNet(nn.Module):
    """A stack of `ConvBlock`s and a linear readout.

    With a `cropper` it reads the center of a training crop. Without one it is a proposal network,
    which gives each cell of an image a logit, an offset and a log size.
    """

    def __init__(self, layers: Sequence[tuple[int, ...]], cropper: Cropper | None) -> None:
        super().__init__()
        channels = [1, *(layer[0] for layer in layers)]
        self.blocks = [ConvBlock(n, *layer) for n, layer in zip(channels, layers, strict=False)]
        self.body, self.cropper = nn.Sequential(*self.blocks), cropper
        self.readout = nn.Linear(channels[-1], CROP_OUTPUT_COUNT if cropper else 4)
        nn.init.zeros_(self.readout.weight)
        nn.init.zeros_(self.readout.bias)

    def crop_inputs(self, images: Tensor) -> Tensor:
        margin = (images.shape[1] - self.cropper.width) // 2 if self.cropper else 0
        return images[:, margin : images.shape[1] - margin, margin : images.shape[2] - margin]

    def compute_features(self, standardized: Tensor) -> Tensor:
        """Return the last block's output, as (n, rows, columns, channels)."""
        with use_bfloat16(standardized.device, self.training):
            features: Tensor = self.body(standardized[:, None])
        return features.permute(0, 2, 3, 1).float()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs and the features, a row for each crop of gray levels."""
        features = self.compute_features(standardize_images(self.crop_inputs(crops))).flatten(1)
        return self.readout(features), features
