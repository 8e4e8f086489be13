"""What the page shows of one image. The library finds, filters and measures, as for the command."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Pixels
from ovalis.detectors.examples import Examples, place_of
from ovalis.gauging.filters import Filters
from ovalis.gauging.millimetres import picture_origin, with_lens_error
from ovalis.gauging.summary import colour_indices, count_by_region, groups
from ovalis.geometry import Ellipses
from ovalis.geometry.columns import SHAPE_FIELDS
from ovalis.io.results import to_records
from ovalis.io.tone import stated_gamma
from ovalis.web.label_table import outline_id
from ovalis.web.schemas import Label, Settings, View
from ovalis.web.station import Station

_ANY_SIZE = (0.0, math.inf)
_CACHED_DETECTIONS = 16  # so that a new threshold, region or scale needs no new detection
Points = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Shown:
    """One layer of an image: its labels, or a model's outlines."""

    pixels: Pixels
    everything: Ellipses
    """With an `id` column, and before the filters that only hide."""
    counted: Ellipses
    """What passes the filters, as a detector returns it, and with `id`."""
    classes: list[str]
    regions: int

    def summary(self) -> dict[str, Any]:
        """The count, the groups, and each counted outline's number, size and colour."""
        found = self.counted
        sizes = found.columns.get("diameter_mm", found.diameter)
        colours = colour_indices(found, self.classes)
        return {
            "count": found.count,
            "hidden": len(self.everything) - len(found),
            "unit": "mm" if "diameter_mm" in found.columns else "px",
            "groups": groups(found, self.classes),
            "regions": count_by_region(found, self.regions),
            "rows": list(
                zip(found.id.tolist(), found.object.tolist(), sizes.tolist(), colours, strict=True)
            ),
        }

    def as_labels(self) -> list[dict[str, Any]]:
        """Every outline in the form that a change takes, hidden ones too."""
        kept = ("id", *SHAPE_FIELDS, "score", "label")
        return [{key: row[key] for key in kept} for row in to_records(self.everything)]

    def result(self) -> Ellipses:
        """The counted outlines with the columns of a results file."""
        found = self.counted.with_columns()
        del found.columns["id"]
        return found


def show(station: Station, view: View) -> Shown:
    """Apply the page's settings to its labels or, if it sends none, to the model's outlines."""
    settings, pixels = view.settings, station.workspace.pixels(view.image)
    detector, scale = station.model(settings.model), station.scale(settings.mm_per_px)
    threshold = detector.card.threshold if settings.threshold is None else settings.threshold
    given = settings.filters()
    filters = Filters.checked(
        picture_origin(pixels.shape, scale),
        threshold if view.labels is None else 0,
        *map(given.get, ("diameter", "diameter_mm", "polarity", "region")),
    )
    classes = detector.card.classes
    if view.labels is None:
        found = _found(station, view.image, settings, filters.sought)
        found = found[found.score >= threshold]
        found = found.with_columns(id=list(map(outline_id, found.params.round(5).tolist())))
    else:
        found = _as_ellipses([label for label in view.labels if not label.ignore])
        if not (names := set(found.label.tolist())) <= set(classes):
            classes = sorted(names)
    kept = with_lens_error(filters.apply(found, pixels, detector.card.rims), scale)
    counted = detector.describe(kept, pixels.shape, settings.rims, scale)
    return Shown(pixels, found, counted, classes, len(filters.regions))


def examples(station: Station, settings: Settings) -> Examples | None:
    """The page's examples, which serve every image. Their own image uses their points."""
    if not settings.like:
        return None
    name, points = settings.example_image, tuple(settings.filters()["like"])
    digest = station.workspace.digest(name)
    return _examples(station, station.model(settings.model), name, digest, points)


def detect_options(station: Station, name: str, settings: Settings) -> dict[str, Any]:
    """`like` and `gamma` for one image, as the command passes them."""
    frame, like = station.workspace.frame(name), examples(station, settings)
    own = like and like.for_file(frame.place, frame.page)
    return {"like": own, "gamma": stated_gamma(frame.place)}


def _found(
    station: Station, name: str, settings: Settings, sought: tuple[float, float]
) -> Ellipses:
    """The model's outlines of every score and size."""
    workspace, model = station.workspace, settings.model
    like = (settings.example_image, tuple(settings.like)) if settings.like else ("", ())
    digests = workspace.digest(name), like[0] and workspace.digest(like[0])
    usual = _detect(station, model, name, digests, like, _ANY_SIZE)
    if sought == _ANY_SIZE:
        return usual
    # A range can widen the search, so what lies within it comes from a search of its own.
    outside = (usual.diameter < sought[0]) | (usual.diameter > sought[1])
    within = _detect(station, model, name, digests, like, sought)
    return Ellipses.concatenate([within, usual[outside]])


@lru_cache(maxsize=_CACHED_DETECTIONS)
def _detect(
    station: Station,
    model: str | None,
    name: str,
    digests: object,
    like: tuple[str, tuple[str, ...]],
    sought: tuple[float, float],
) -> Ellipses:
    """`digests` is only part of the cache's key, so that a changed file is looked at again."""
    settings = Settings(model=model, example_image=like[0], like=list(like[1]))
    pixels, options = station.workspace.pixels(name), detect_options(station, name, settings)
    return station.model(model)(pixels, threshold=0, diameter=sought, **options)


@lru_cache(maxsize=4)
def _examples(
    station: Station, detector: Detector, name: str, digest: str, points: Points
) -> Examples:
    frame = station.workspace.frame(name)
    traits = detector.examples(station.workspace.pixels(name), points).traits
    return Examples(traits, {place_of(frame.place, frame.page): points})


def _as_ellipses(labels: list[Label]) -> Ellipses:
    shapes = [(label.cx, label.cy, label.a, label.b, label.theta) for label in labels]
    scores = np.maximum([label.score for label in labels], 0)
    ids = {"id": np.array([label.id for label in labels], str)}
    return Ellipses(shapes, scores, [label.label for label in labels], ids)
