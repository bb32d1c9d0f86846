"""A low-resolution background model of a fixed camera, and the foreground that differs from it."""

import math

import numpy as np

from ..detection.projection import Downsampler, Mask
from ..geometry import Box, Floats
from ..io.images import GrayImage

GRID_SIDE = 64
"""Cells on the long side: a 24 px head in a 640 px frame still covers a few."""
BACKGROUND_TIME_CONSTANT_S, FOREGROUND_TIME_CONSTANT_S = 2.0, 20.0
"""Daylight drifts far more slowly than the first. A parcel is absorbed in the second."""
MAX_LEARNING_STEP_S = 1.0
"""One frame after a pause must not replace the whole background."""
MIN_GAIN_CHANGE = 0.03
"""A smaller change of exposure is within the thresholds below, and is simply learned."""
MIN_DIFFERENCE, MIN_RELATIVE_DIFFERENCE = 6, 0.08
"""Foreground differs by this many gray levels, for noise, plus this fraction, for soft shadows."""
SCENE_CHANGE_FRACTION = 0.5
"""Of the frame. More foreground outside people is infrared switching on, or a moved camera."""


class BackgroundModel:
    """A running average of the downsampled frames. All masks have one element for each cell."""

    def __init__(self, luma: GrayImage) -> None:
        self.downsampler = Downsampler(luma.shape, GRID_SIDE)
        self.image = self._mean = self.downsampler(luma)
        """The last frame, downsampled."""
        self.foreground: Mask = np.zeros(self._mean.shape, bool)

    def resize(self, luma: GrayImage) -> "BackgroundModel":
        """Return a model for frames like `luma`, with the same mean if their aspect is equal."""
        resized = BackgroundModel(luma)
        if resized._mean.shape == self._mean.shape:
            resized._mean, resized.foreground = self._mean, self.foreground
        return resized

    def update(self, luma: GrayImage, people: Mask | None, elapsed: float) -> bool:
        """Update `foreground`, and learn the cells outside `people` for `elapsed` seconds.

        Returns:
            Whether the whole scene changed, in which case this frame is the new background.
        """
        self.image = image = self.downsampler(luma)
        self.foreground = find_differences(image, self._mean)
        step = min(elapsed, MAX_LEARNING_STEP_S)
        rate: float | Floats = 1 - math.exp(-step / BACKGROUND_TIME_CONSTANT_S)
        if people is not None or np.count_nonzero(self.foreground):
            self._compensate_gain(people)
            unexplained = self.foreground if people is None else self.foreground & ~people
            if np.count_nonzero(unexplained) > SCENE_CHANGE_FRACTION * unexplained.size:
                self._mean, self.foreground = image, np.zeros_like(unexplained)
                return True
            foreground_rate = 1 - math.exp(-step / FOREGROUND_TIME_CONSTANT_S)
            rate = np.where(self.foreground, np.float32(foreground_rate), np.float32(rate))
            if people is not None:
                rate[people] = 0
        self._mean = self._mean + rate * (image - self._mean)
        return False

    def create_mask(self, boxes: list[Box]) -> Mask:
        """Return the cells that `boxes` cover."""
        mask = np.zeros(self._mean.shape, bool)
        for box in boxes:
            mask[self.downsampler.to_cells(box)] = True
        return mask

    def compute_coverage(self, box: Box, mask: Mask | None = None) -> float:
        """Return the fraction of `box` that is in `mask`, by default the foreground."""
        cells = (self.foreground if mask is None else mask)[self.downsampler.to_cells(box)]
        return int(np.count_nonzero(cells)) / max(1, cells.size)

    def _compensate_gain(self, people: Mask | None) -> None:
        """A lamp or the camera's exposure scales the whole image, which is no foreground."""
        sample = np.s_[1::3, 1::3] if min(self.image.shape) > 3 else np.s_[:, :]
        ratios = (self.image[sample] + 1) / (self._mean[sample] + 1)
        if people is not None and len(clear := ratios[~people[sample]]):
            ratios = clear
        ratios = np.sort(ratios, axis=None)
        gain = float(ratios[len(ratios) // 2])
        if abs(gain - 1) > MIN_GAIN_CHANGE:
            self._mean = np.minimum((self._mean + 1) * gain - 1, 255)
            self.foreground = find_differences(self.image, self._mean)


def find_differences(image: Floats, reference: Floats) -> Mask:
    """Return the cells in which two downsampled frames differ by more than noise and shadows."""
    return np.abs(image - reference) > MIN_DIFFERENCE + MIN_RELATIVE_DIFFERENCE * reference
