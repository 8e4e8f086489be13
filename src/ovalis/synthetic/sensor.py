"""How ordinary cameras store light: blur, noise, exposure, tone curve, sharpening and JPEG."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ovalis.arrays import Array, Pixels
from ovalis.synthetic.textures import photograph

CAMERAS = ("linear", "srgb", "clipped", "sharpened")
SAMPLES = 2
"""Across a pixel. A lens blurs before the pixels gather the light, so the light is given finer."""


@dataclass(frozen=True)
class Sensor:
    """One camera and its settings. Light is a share of what just saturates it at an exposure of 1."""

    blur: float = 1.0
    """In pixels."""
    noise: float = 0.005
    """In the brightest light. Half of it remains in the dark."""
    exposure: float = 1.0
    srgb: bool = False
    sharpening: float = 0.0
    halo: float = 1.5
    """The amount of an unsharp mask, and its standard deviation in pixels."""
    jpeg_quality: int | None = None

    @staticmethod
    def random(camera: str, rng: Generator) -> "Sensor":
        """A camera of one of the kinds in `CAMERAS`. Clipped and sharpened ones have either curve."""
        srgb = camera == "srgb" or (camera != "linear" and rng.random() < 0.5)
        return Sensor(
            blur=rng.uniform(0.6, 1.5),
            noise=rng.uniform(0.003, 0.012),
            exposure=rng.uniform(1.5, 3.5) if camera == "clipped" else 1.0,
            srgb=srgb,
            sharpening=rng.uniform(0.4, 1.5) if camera == "sharpened" else 0.0,
            halo=rng.uniform(1, 2.5),
            jpeg_quality=int(rng.integers(80, 96)) if srgb else None,
        )

    def photograph(self, light: Array, rng: Generator) -> Pixels:
        """The 8-bit picture of linear light that has `SAMPLES` values across each pixel."""
        light = cv2.GaussianBlur(light.astype(np.float32), (0, 0), self.blur * SAMPLES)
        size = light.shape[1] // SAMPLES, light.shape[0] // SAMPLES
        light = cv2.resize(light, size, interpolation=cv2.INTER_AREA) * self.exposure
        grain = rng.standard_normal(light.shape, np.float32) * self.noise
        stored = (light + grain * np.sqrt(0.25 + 0.75 * light.clip(0, 1))).clip(0, 1)
        if self.srgb:  # IEC 61966-2-1
            stored = np.where(
                stored < 0.0031308, 12.92 * stored, 1.055 * stored ** (1 / 2.4) - 0.055
            )
        if self.sharpening:
            stored += self.sharpening * (stored - cv2.GaussianBlur(stored, (0, 0), self.halo))
        return photograph(255 * stored, rng, 0, 0, self.jpeg_quality)
