"""A result in words and colours: by class where it has several, otherwise by size."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ovalis.arrays import Pixels
from ovalis.drawing import Colour, class_colour, draw
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import select_rims

_WIDE_CLASS = 1.25  # a size class that spans more than this factor is given as a range
_NOTHING_FOUND = ("nothing found", (150, 150, 150))


class SizeClass(NamedTuple):
    """The objects of one size, and the diameters of their outermost rims."""

    number: int
    objects: int
    median: float
    smallest: float
    largest: float
    unit: str


def count_by_size(found: Ellipses) -> list[SizeClass]:
    """The size classes of a detector's result, smallest first."""
    objects = select_rims(found, "outer")
    in_mm = "diameter_mm" in objects.columns
    diameters, unit = (objects.diameter_mm, "mm") if in_mm else (objects.diameter, "px")
    classes = []
    for number in sorted(set(objects.size_class.tolist())):
        own = diameters[objects.size_class == number].tolist()
        classes.append(
            SizeClass(number, len(own), statistics.median(own), min(own), max(own), unit)
        )
    return classes


def groups(found: Ellipses, classes: Sequence[str]) -> list[tuple[str, Colour]]:
    """Such as "12 x 20.1 px" or "2 dead", each with its colour."""
    if len(classes) > 1:
        labels = select_rims(found, "outer").label.tolist()
        present = [(index, name) for index, name in enumerate(classes) if name in labels]
        return [(f"{labels.count(name)} {name}", class_colour(index)) for index, name in present]
    entries = []
    for size in count_by_size(found):
        digits = 1 if size.unit == "px" else 2
        diameter = f"{size.median:.{digits}f}"
        if size.largest > _WIDE_CLASS * size.smallest:
            diameter = f"{size.smallest:.{digits}f}-{size.largest:.{digits}f}"
        entries.append((f"{size.objects} x {diameter} {size.unit}", class_colour(size.number - 1)))
    return entries


def count_by_region(found: Ellipses, regions: int) -> list[int]:
    """The number of objects in each of so many regions."""
    return [found[found.region == number].count for number in range(1, regions + 1)]


def describe(found: Ellipses, classes: Sequence[str], regions: int = 0) -> str:
    """Such as "14 objects: 12 x 20.1 px, 2 x 41.0 px; 9 in region 1, 5 in region 2"."""
    parts = ", ".join(text for text, _ in groups(found, classes))
    line = counted(found.count, "object") + (f": {parts}" if parts else "")
    if regions < 2:
        return line
    counts = enumerate(count_by_region(found, regions), 1)
    return f"{line}; " + ", ".join(f"{count} in region {number}" for number, count in counts)


def counted(number: int, noun: str) -> str:
    """Such as "1 object" or "2 objects"."""
    return f"{number} {noun}" + ("" if number == 1 else "s")


def colour_indices(found: Ellipses, classes: Sequence[str]) -> list[int]:
    """Each row's place in the palette, as `groups` colours it."""
    if len(classes) > 1:
        return [classes.index(name) if name in classes else len(classes) for name in found.label]
    return list((found.size_class - 1).tolist())


def overlay(pixels: Pixels, found: Ellipses, classes: Sequence[str] = ()) -> Pixels:
    """A detector's result drawn on its picture with a legend, as 8-bit RGB."""
    legend = groups(found, classes) or [_NOTHING_FOUND]
    return draw(pixels, found, list(map(class_colour, colour_indices(found, classes))), legend)
