"""`detect`, `load` and `refine`: a detection method joined to the steps that all methods share."""

import copy
import importlib
import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ovalis.arrays import Pixels
from ovalis.detectors.candidates import Candidates
from ovalis.detectors.card import find_model, read_card, shipped_models
from ovalis.detectors.edge_check import GREATEST_BOOST, check_edges
from ovalis.detectors.scales import ScaleSearch
from ovalis.errors import OvalisError
from ovalis.fitting.subpixel import fit_outlines
from ovalis.gauging.millimetres import Scale, with_millimetres
from ovalis.gauging.size_classes import with_size_classes
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import crosses_border
from ovalis.geometry.rims import Rims, number_objects, select_rims
from ovalis.io.images import ImageLike, as_pixels
from ovalis.parallel import core_count

Finder = Callable[[Pixels, float, tuple[float, float]], Candidates]
"""A method's own part: pixels, threshold and diameter range in, distinct outlines out."""


class Detector:
    """A loaded model. Call it with an image, from any thread."""

    def __init__(self, model: str | os.PathLike[str] = "round", threads: int | None = None) -> None:
        self.folder = find_model(model)
        self.card = read_card(self.folder)
        self.threads = threads or core_count()
        method = importlib.import_module(f"ovalis.detectors.{self.card.method}.finder")
        self._find: Finder = method.open_finder(self.folder, self.card, self.threads)

    def __call__(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        diameter: tuple[float, float] | None = None,
        rims: Rims = "all",
        scale: Scale | None = None,
    ) -> Ellipses:
        """Find the outlines in a path, a NumPy array (grey or RGB) or a Pillow image.

        Args:
            threshold: the least score, 0 to 1; by default the model's own.
            diameter: the least and greatest diameter to return, in pixels.
            rims: "all" outlines of each object, or only its "inner" or "outer" one.
            scale: millimetres per pixel, as one number or (x, y), or a `Calibration`.
        """
        threshold = self.card.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise OvalisError(f"The threshold is a score from 0 to 1, not {threshold:g}")
        low, high = diameter or (0.0, math.inf)
        if not 0 <= low < high:
            raise OvalisError(f"The diameter range {low:g} to {high:g} must rise from 0 or above")
        pixels = as_pixels(image)
        floor = max(threshold - GREATEST_BOOST, 0.7 * threshold) if self.card.refine else threshold
        raw = self._find(pixels, floor, (low, high))
        found = Ellipses(
            raw.params, raw.score, np.take(self.card.classes, raw.classes.argmax(axis=1))
        )
        if self.card.refine:
            sole_rims = self.card.rims and len(self.card.classes) == 1
            found = check_edges(pixels, found, threshold, sole_rims, self.threads)
        if diameter:
            found = found[(found.diameter >= low) & (found.diameter <= high)]
        return self.describe(found, pixels.shape, rims, scale)

    def describe(
        self,
        found: Ellipses,
        shape: tuple[int, ...],
        rims: Rims = "all",
        scale: Scale | None = None,
    ) -> Ellipses:
        """Group outlines into objects and add `object`, `cut`, millimetres and `size_class`."""
        found = _flag_cut(select_rims(number_objects(found, self.card.rims), rims), shape)
        return with_size_classes(found if scale is None else with_millimetres(found, scale, shape))

    def at_fixed_scale(self) -> "Detector":
        """This model for pictures that are already upright and at its working scale."""
        fixed = copy.copy(self)
        if isinstance(self._find, ScaleSearch) and self.card.scale.board_width:
            scale = self.card.scale.model_copy(update={"board_width": None})
            fixed._find = replace(self._find, card=self.card.model_copy(update={"scale": scale}))
        return fixed

    def __repr__(self) -> str:
        return f"Detector({self.folder.name!r}, classes={self.card.classes})"


def load(model: str | os.PathLike[str] = "round", *, threads: int | None = None) -> Detector:
    """Load a shipped model by name, or a model folder, to call for many images.

    `threads` is the number of cores for one call; by default all.
    """
    return Detector(model, threads)


def detect(image: ImageLike, model: str | os.PathLike[str] = "round", **options: Any) -> Ellipses:
    """Find the outlines in one image. The options are those of `Detector.__call__`.

    >>> import cv2, numpy as np
    >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
    >>> detect(plate).to_numpy()[:, :2].round()
    array([[70., 60.]])
    """
    # A folder is read afresh, since it may have been trained again.
    detector = _load_shipped(model) if model in shipped_models() else Detector(model)
    return detector(image, **options)


def refine(image: ImageLike, ellipses: Ellipses | ArrayLike) -> Ellipses:
    """Fit outlines from anywhere, `Ellipses` or (N, 5), to the image's edges.

    Each should start within about a pixel plus a tenth of its radius. Rows keep their order and
    gain `fitted`, `residual`, `coverage`, `diameter_se` and `cut`.
    """
    pixels = as_pixels(image)
    start = ellipses if isinstance(ellipses, Ellipses) else Ellipses(ellipses)
    return _flag_cut(fit_outlines(pixels, start, core_count()), pixels.shape)


_load_shipped = cache(Detector)


def _flag_cut(found: Ellipses, shape: tuple[int, ...]) -> Ellipses:
    return found.with_columns(cut=crosses_border(found.params, shape[1], shape[0]))
