"""Tone-maps HLG and PQ video (ITU-R BT.2100) to sRGB.

FFmpeg's scaler can do this too, but first spends seconds on a lookup table.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..geometry import Floats
from .images import ColorImage

PQ, HLG = 16, 18
"""Transfer characteristics, as ITU-T H.273 numbers them."""
_INPUT_BITS, _LINEAR_BITS = 10, 14
_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000
"""BT.2408 puts diffuse white at 203 cd/m²."""
_HLG_SYSTEM_GAMMA, _DISPLAY_GAMMA = 1.2, 2.4
_KNEE = 0.8
"""Of diffuse white. Brighter values are compressed, so that highlights do not clip."""
_MAX_LINEAR = 2.0
"""Of diffuse white. The compressed value is 255 from here."""
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_ROWS_PER_STEP = 32
"""Keeps the float copies in the CPU's cache."""


def tone_map(pixels: NDArray[np.uint16], transfer: int) -> ColorImage:
    """Convert 16-bit BT.2020 RGB, with the transfer function `PQ` or `HLG`, to 8-bit RGB."""
    to_linear, to_display = _build_linear_table(transfer), _build_display_table()
    matrix = _BT2020_TO_BT709.T * np.float32((len(to_display) - 1) / _MAX_LINEAR)
    result = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), _ROWS_PER_STEP):
        rows = np.s_[top : top + _ROWS_PER_STEP]
        linear = to_linear.take(pixels[rows] >> (16 - _INPUT_BITS)) @ matrix
        result[rows] = to_display.take(linear.astype(np.intp), mode="clip")
    return result


@cache
def _build_linear_table(transfer: int) -> Floats:
    """Return the light of each code value, in units of diffuse white."""
    signal = np.linspace(0, 1, 2**_INPUT_BITS)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = _PQ_PEAK_NITS * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _HLG_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, bright) ** _HLG_SYSTEM_GAMMA
    table: Floats = (nits / _WHITE_NITS).astype(np.float32)
    return table


@cache
def _build_display_table() -> NDArray[np.uint8]:
    linear = np.linspace(0, _MAX_LINEAR, 2**_LINEAR_BITS)
    compressed = _KNEE + (1 - _KNEE) * np.tanh((linear - _KNEE) / (1 - _KNEE))
    levels = 255 * np.where(linear < _KNEE, linear, compressed) ** (1 / _DISPLAY_GAMMA)
    table: NDArray[np.uint8] = levels.round().astype(np.uint8)
    return table
