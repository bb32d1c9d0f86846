"""Packs a convolution's kernels in the layout that yawgate_convolution.h reads."""

import re

import numpy as np
from numpy.typing import NDArray

CHANNEL_TILE = 16
"""Output channels that `convolve` computes together: two AVX2 vectors of 32-bit sums."""
BLOCK_SIZE = 256
"""Weights in one string literal. C99 guarantees only 4095 characters in a string."""
HIGH_BYTE_OFFSET = ord("O")
"""The middle of the printable characters, where it puts the many weights that are near zero."""
_ESCAPES = {code: chr(code) if 32 <= code < 127 else f"\\{code:03o}" for code in range(256)}
_ESCAPES |= {ord(character): f"\\{character}" for character in '"\\'}


def flatten_kernels(kernels: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return (out, in, size, size) `kernels` as rows, padded to whole pairs, tiles and blocks."""
    count, _, size, _ = kernels.shape
    rows = kernels.transpose(0, 2, 3, 1).reshape(count, size, -1)
    rows = np.pad(rows, [(0, -count % CHANNEL_TILE), (0, 0), (0, rows.shape[2] % 2)])
    flat = rows.reshape(len(rows), -1)
    return np.pad(flat, [(0, 0), (0, -flat.shape[1] % (BLOCK_SIZE // CHANNEL_TILE))])


def format_weights(name: str, rows: NDArray[np.int64]) -> str:
    """Format the result of `flatten_kernels`, 11-bit integers, as an array of strings.

    A block has a byte for each weight's high 8 bits, then bytes with the low 3 bits of two weights,
    one from each half. Most bytes are printable, so the source takes under two bytes a weight.
    """
    tiles = rows.reshape(-1, CHANNEL_TILE, rows.shape[1] // 2, 2).transpose(0, 2, 1, 3)
    high, low = np.divmod(tiles.reshape(-1, BLOCK_SIZE), 8)
    first_half, second_half = np.hsplit(low, 2)
    blocks = np.hstack([(high + HIGH_BYTE_OFFSET) % 256, first_half + 8 * second_half + ord("0")])
    texts = ("".join(map(_ESCAPES.__getitem__, block)) for block in blocks.tolist())
    lines = ",\n".join(
        '"' + re.sub(r"(?<=\?)\?", r"\\?", text) + '"' for text in texts
    )  # trigraphs
    return f"static const weight_block {name}[] = {{\n{lines}}};\n"


def compute_input_range(rows: NDArray[np.int64], is_nonnegative: bool) -> float:
    """Return the largest 16-bit input at which no kernel's sum overflows 32 bits, for any image."""
    positive, negative = rows.clip(0).sum(axis=1), (-rows).clip(0).sum(axis=1)
    gain = int((np.maximum(positive, negative) if is_nonnegative else positive + negative).max())
    return float(min(np.iinfo(np.int16).max, np.iinfo(np.int32).max // max(gain, 1)))
