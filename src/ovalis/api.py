"""`detect`, `load`, `refine` and `draw`, and the `Detector` behind them."""

import math
import os
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ovalis import drawing
from ovalis.arrays import Pixels
from ovalis.detectors.card import SHIPPED, find_model, read_card, shipped_models
from ovalis.detectors.examples import Examples, place_of
from ovalis.detectors.like import Marks, Matcher
from ovalis.detectors.likeness import Traits
from ovalis.detectors.picture import Picture
from ovalis.detectors.pipeline import open_pipeline
from ovalis.errors import OvalisError
from ovalis.fitting.brightness import with_brightness
from ovalis.gauging.filters import DiameterRange, Filters, Polarity
from ovalis.gauging.millimetres import Scale, picture_origin, with_lens_error
from ovalis.gauging.regions import RegionsLike
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import Rims, number_objects, select_rims
from ovalis.io.images import ImageLike, as_pixels
from ovalis.io.labels.labelled import LabelledImage
from ovalis.io.tone import stated_gamma
from ovalis.parallel import core_count


class Detector:
    """A loaded model: a finder and its stages. Call it from any thread, or pickle it.

    Args:
        model: the name of a shipped model, or a model's folder.
        threads: the number of cores for one call; by default all.

    Example:
        >>> Detector("knots").card.classes
        ['live', 'dead', 'cracked', 'missing']
    """

    def __init__(self, model: str | os.PathLike[str] = "round", threads: int | None = None) -> None:
        self.folder = find_model(model).absolute()
        self.card = read_card(self.folder)
        self.threads = threads or core_count()
        self.finder, self.stages = open_pipeline(self.folder, self.card, self.threads)

    def __call__(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        diameter: DiameterRange | None = None,
        diameter_mm: DiameterRange | None = None,
        like: Marks | Examples | str | os.PathLike[str] | None = None,
        region: RegionsLike = None,
        polarity: Polarity | None = None,
        rims: Rims = "all",
        scale: Scale | None = None,
        gamma: float | None = None,
        bgr: bool = False,
    ) -> Ellipses:
        """Find the outlines in one image. Only `like` changes a score; the rest are filters.

        Args:
            image: a path, a NumPy array (grey or RGB) or a Pillow image.
            threshold: the least score, from 0 to 1; by default the model's own.
            diameter: the least and the greatest diameter in pixels. Either may be None.
            diameter_mm: the same in millimetres, which needs `scale`.
            like: find only things like these: points (x, y) or outlines in this image, a label
                file, or the result of `examples`. A score is then the chance of being such a thing.
            region: a rectangle (x, y, width, height) in pixels or a mask of the image's size, or
                a list of them. Objects whose centre lies in one are kept, with its number.
            polarity: keep outlines that are "dark" or "bright" inside, against their surroundings.
            rims: "all" outlines of each object, or only its "inner" or "outer" one.
            scale: millimetres per pixel, as one number or as (x, y), or a `Calibration`.
            gamma: the camera's tone curve, 1 for linear and 2.2 for sRGB; by default as the file's
                tags state. It decides where the picture's own edges do not show the curve.
            bgr: whether an array's channels are blue, green and red, as OpenCV gives them.

        Returns:
            The outlines, object by object in reading order.

        Example:
            >>> import cv2, numpy as np
            >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
            >>> Detector()(plate, diameter=(20, None), scale=0.1).diameter_mm.round()
            array([4.])
        """
        threshold = self.card.threshold if threshold is None else threshold
        picture = Picture(_read(image, bgr), self.threads, gamma or stated_gamma(image))
        origin = picture_origin(picture.pixels.shape, scale)
        filters = Filters.checked(origin, threshold, diameter, diameter_mm, polarity, region)
        if isinstance(like, str | os.PathLike):
            like = self.labelled_examples(like)
        if isinstance(like, Examples) and isinstance(image, str | os.PathLike):
            like = like.for_file(image)
        found = self.outlines(picture, filters.sought)
        if isinstance(like, Examples):
            found = self._matcher.score_by_traits(picture, found, like.traits)
        elif like is not None:
            found = self._matcher.score_by_marks(picture, found, like)
        found = with_lens_error(filters.apply(found, picture.pixels, self.card.rims), scale)
        return self.describe(found, picture.pixels.shape, rims, scale)

    def examples(self, image: ImageLike, marks: Marks, *, bgr: bool = False) -> Examples:
        """Look at examples in one image, to find their like in many.

        Args:
            image: a path, a NumPy array (grey or RGB) or a Pillow image.
            marks: points (x, y) that each lie on an object, or outlines, in pixels.
            bgr: whether an array's channels are blue, green and red, as OpenCV gives them.

        Returns:
            `Examples`, to pass as `like=`.

        Example:
            >>> import cv2, numpy as np
            >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
            >>> detector = Detector()
            >>> holes = detector.examples(plate, [(70, 60)])
            >>> detector(plate[::-1], like=holes).count
            1
        """
        picture = Picture(_read(image, bgr), self.threads)
        traits = self._matcher.traits_of_marks(picture, self.outlines(picture), marks)
        in_file = isinstance(image, str | os.PathLike)
        return Examples(traits, {place_of(str(image)): marks} if in_file else {})

    def labelled_examples(
        self, labels: str | os.PathLike[str] | Sequence[LabelledImage]
    ) -> Examples:
        """Look at every outline of a label file as an example.

        Args:
            labels: a label file or a set's folder, or the images that `read_set` gives.

        Returns:
            `Examples`, to pass as `like=`. An image that has examples of its own then uses those.

        Example:
            >>> coins = Detector().labelled_examples("examples.csv")  # doctest: +SKIP
        """
        from ovalis.io.sets import read_set  # the label readers would slow every start

        given = read_set(labels) if isinstance(labels, str | os.PathLike) else labels
        marked = [(image, image.ellipses.params[~image.ellipses.ignore]) for image in given]
        marked = [(image, marks) for image, marks in marked if len(marks)]
        if not marked:
            raise OvalisError("The labels hold no outline that could serve as an example")
        traits = [self.examples(image.read(), marks).traits for image, marks in marked]
        own = {place_of(image.path, image.page): marks for image, marks in marked}
        return Examples(Traits.join(traits), own)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.folder, self.card, self.threads)

    def outlines(self, picture: Picture, sought: tuple[float, float] = (0, math.inf)) -> Ellipses:
        """Run the finder and the stages, with no filter.

        Args:
            picture: the frame.
            sought: diameters in pixels to search for even if the finder usually does not.

        Returns:
            Every outline with its finished score, in no order.

        Example:
            >>> len(Detector().outlines(Picture(np.zeros((50, 50), np.uint8))))
            0
        """
        raw = self.finder(picture, self.card, sought)
        labels = np.take(self.card.classes, raw.classes.argmax(axis=1))
        found = Ellipses(raw.params, raw.score, labels)
        for stage in self.stages:
            found = stage(picture, found)
        return found

    def describe(
        self,
        found: Ellipses,
        shape: tuple[int, ...],
        rims: Rims = "all",
        scale: Scale | None = None,
    ) -> Ellipses:
        """Group and measure outlines from anywhere as this model does its own.

        Args:
            found: outlines in pixels.
            shape: the picture's height and width.
            rims: "all" outlines of each object, or only its "inner" or "outer" one.
            scale: millimetres per pixel, as one number or as (x, y), or a `Calibration`.

        Returns:
            The outlines in reading order, with `object`, `cut`, millimetres and `size_class`.

        Example:
            >>> washer = Ellipses([(50, 50, 20, 20, 0), (50, 50, 9, 9, 0)])
            >>> Detector().describe(washer, (100, 100)).object
            array([1, 1])
        """
        objects = select_rims(number_objects(found, self.card.rims), rims)
        return objects.found_in(picture_origin(shape, scale))

    def at_fixed_scale(self) -> "Detector":
        """Stop a lumber model from turning and resizing the board.

        Returns:
            This model for pictures that are already upright and at its working scale.

        Example:
            >>> print(Detector("knots").at_fixed_scale().card.scale.board_width)
            None
        """
        fixed = Detector.__new__(Detector)
        scale = self.card.scale.model_copy(update={"board_width": None})
        vars(fixed).update(vars(self), card=self.card.model_copy(update={"scale": scale}))
        return fixed

    def __reduce__(self) -> tuple[Any, ...]:
        # A shipped model goes by its name, so that it also opens in another install.
        model = self.folder.name if self.folder.parent == SHIPPED else self.folder
        return Detector, (model, self.threads), {"card": self.card}

    def __repr__(self) -> str:
        return f"Detector({self.folder.name!r}, classes={self.card.classes})"


def load(model: str | os.PathLike[str] = "round", *, threads: int | None = None) -> Detector:
    """Load a model once, to call it for many images.

    Args:
        model: the name of a shipped model, or a model's folder.
        threads: the number of cores for one call; by default all.

    Returns:
        A `Detector`.

    Example:
        >>> load("round")
        Detector('round', classes=['round'])
    """
    return Detector(model, threads)


def detect(image: ImageLike, model: str | os.PathLike[str] = "round", **options: Any) -> Ellipses:
    """Find the outlines in one image.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        model: the name of a shipped model, or a model's folder.
        **options: those of `Detector.__call__`.

    Returns:
        The outlines in pixels, object by object in reading order.

    Example:
        >>> import cv2, numpy as np
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> detect(plate).to_numpy()[:, :2].round()
        array([[70., 60.]])
    """
    # A folder is read afresh, since it may have been trained again.
    detector = _load_shipped(model) if model in shipped_models() else Detector(model)
    return detector(image, **options)


def refine(image: ImageLike, ellipses: Ellipses | ArrayLike, *, bgr: bool = False) -> Ellipses:
    """Fit outlines from anywhere to the image's edges.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        ellipses: `Ellipses` or (N, 5), each within about a pixel plus a tenth of its radius.
        bgr: whether an array's channels are blue, green and red, as OpenCV gives them.

    Returns:
        The rows in their order, with `fitted`, `residual`, `coverage`, `diameter_se` and `cut`.
        Millimetres and size classes follow the new shapes.

    Example:
        >>> import cv2, numpy as np
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> refine(plate, [(71, 59, 21, 21, 0)]).cx.round(1)
        array([70.])
    """
    pixels = _read(image, bgr)
    start = ellipses if isinstance(ellipses, Ellipses) else Ellipses(ellipses)
    origin = start.origin
    if origin is None or (origin.height, origin.width) != pixels.shape[:2]:
        origin = picture_origin(pixels.shape, None)
    fitted = Picture(pixels, core_count(), stated_gamma(image)).fit(start.found_in(origin))
    if "brightness_inside" in start.columns:
        fitted = with_brightness(pixels, fitted)
    return fitted.found_in(origin)


def draw(image: ImageLike, ellipses: Ellipses | ArrayLike, *, bgr: bool = False) -> Pixels:
    """Draw outlines from anywhere on a copy of their image.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        ellipses: `Ellipses` or (N, 5), in pixels. They are coloured by class if they have several,
            and otherwise by size class. Objects are numbered where there is room.
        bgr: whether an array's channels are blue, green and red. The result's then are too.

    Returns:
        (H, W, 3) uint8 RGB, of the image's size.

    Example:
        >>> import numpy as np
        >>> draw(np.zeros((120, 160), np.uint8), [(70, 60, 20, 20, 0)]).shape
        (120, 160, 3)
    """
    shown = ellipses if isinstance(ellipses, Ellipses) else Ellipses(ellipses)
    classes, groups = np.unique(shown.label, return_inverse=True)
    if len(classes) == 1 and "size_class" in shown.columns:
        groups = shown.size_class.astype(int) - 1
    colours = [drawing.class_colour(group) for group in groups.tolist()]
    picture = drawing.draw_outlines(_read(image, bgr), shown, colours)
    return np.ascontiguousarray(picture[..., ::-1]) if bgr else picture


_load_shipped = cache(Detector)


def _read(image: ImageLike, bgr: bool) -> Pixels:
    pixels = as_pixels(image)
    if bgr and isinstance(image, np.ndarray) and pixels.ndim == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return pixels
