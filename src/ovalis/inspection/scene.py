"""A picture as the detector sees it, in the spec's unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.detectors.picture import Picture
from ovalis.errors import OvalisError
from ovalis.fitting.brightness import brightness_beside
from ovalis.gauging.millimetres import Scale, picture_origin, to_plane
from ovalis.geometry import Ellipses
from ovalis.geometry.gaussian import mahalanobis
from ovalis.geometry.overlap import neighbours
from ovalis.geometry.rims import Rims, concentric, outermost_rim
from ovalis.inspection.pattern import SAME_HOLE
from ovalis.io.images import ImageLike, as_pixels
from ovalis.io.tone import stated_gamma


@dataclass(frozen=True)
class Scene:
    """A picture with the detector's outlines, doubtful ones too."""

    picture: Picture
    scale: Scale | None
    found: Ellipses
    sure: Bools
    """Which outlines reach the model's threshold."""
    at: Array
    diameter: Floats
    """In the spec's unit; the centres are complex numbers."""

    @staticmethod
    def of(
        image: ImageLike, detector: Detector, scale: Scale | None, gamma: float | None
    ) -> "Scene":
        """Run the detector. Without a `gamma`, that of the file's tags counts."""
        if not detector.card.refine:
            raise OvalisError(
                f"The model {detector.folder.name} does not fit edges, so it cannot gauge"
            )
        picture = Picture(as_pixels(image), detector.threads, gamma or stated_gamma(image))
        picture_origin(picture.pixels.shape, scale)  # which refuses a scale that does not suit
        found = detector.outlines(picture)
        x, y, a, b, _ = to_plane(found.params, scale).T
        sure = found.score >= detector.card.threshold
        return Scene(picture, scale, found, sure, x + 1j * y, 2 * np.sqrt(a * b))

    @cached_property
    def outermost(self) -> Ints:
        """For each sure outline, the row of its object's outermost sure rim."""
        rows, outer = np.flatnonzero(self.sure), np.arange(len(self.found))
        outer[rows] = rows[outermost_rim(self.found.params[rows])]
        return outer

    def contrast(self, params: Floats) -> Floats:
        """The brightness inside (N, 5) outlines less that outside."""
        inside, outside = brightness_beside(self.picture.pixels, params)
        return np.nan_to_num(inside - outside)

    def belongs(self, rims: Floats, gauged: Rims) -> Bools:
        """Which outlines are one of these (N, 5) rims, or belong with one where not all are gauged."""
        params, belongs = self.found.params, np.zeros(len(self.found), bool)
        if len(params) and len(rims):
            own, rows = neighbours(rims, params)
            back_rows, back_own = neighbours(params, rims)
            own, rows = np.concatenate([own, back_own]), np.concatenate([rows, back_rows])
            inside = mahalanobis(rims[own], params[rows, :2]) < 1
            ratio = np.sqrt(params[rows, 2] * params[rows, 3] / (rims[own, 2] * rims[own, 3]))
            related = inside & (np.abs(np.log(ratio)) < SAME_HOLE / 4)
            if gauged != "all":
                around = (mahalanobis(params[rows], rims[own, :2]) < 1) & (ratio > 1)
                related |= around | concentric(rims[own], params[rows])
            if gauged == "inner":  # what lies in a bore blocks it, and is judged so
                related |= inside & (ratio < 1)
            belongs[rows[related]] = True
        return belongs

    def others(self, rims: Floats, among: Bools) -> Floats:
        """The x, y and diameter of those outlines that do not belong with one of these rims."""
        rows = np.flatnonzero(among & ~self.belongs(rims, "inner"))
        return np.column_stack([self.at[rows].real, self.at[rows].imag, self.diameter[rows]])
