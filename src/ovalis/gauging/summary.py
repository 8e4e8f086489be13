"""A result in words and colours: by class where a model has classes, otherwise by size."""

from collections.abc import Sequence

from ovalis.arrays import Pixels
from ovalis.drawing import Colour, class_colour, draw
from ovalis.gauging.size_classes import count_by_size
from ovalis.geometry import Ellipses
from ovalis.geometry.rims import select_rims


def groups(found: Ellipses, classes: Sequence[str]) -> list[tuple[str, Colour]]:
    """Such as "12 x 20.1 px" or "2 dead", each with its colour."""
    if len(classes) > 1:
        labels = select_rims(found, "outer").label.tolist()
        return [
            (f"{labels.count(n)} {n}", class_colour(k))
            for k, n in enumerate(classes)
            if n in labels
        ]
    entries = []
    for size in count_by_size(found):
        digits = 1 if size.unit == "px" else 2
        spread = f"{size.smallest:.{digits}f}-{size.largest:.{digits}f}"
        diameter = spread if size.largest > 1.25 * size.smallest else f"{size.median:.{digits}f}"
        entries.append((f"{size.objects} x {diameter} {size.unit}", class_colour(size.number - 1)))
    return entries


def describe(found: Ellipses, classes: Sequence[str]) -> str:
    """Such as "14 objects: 12 x 20.1 px, 2 x 41.0 px"."""
    parts = ", ".join(text for text, _ in groups(found, classes))
    return counted(found.count, "object") + (f": {parts}" if parts else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def colour_indices(found: Ellipses, classes: Sequence[str]) -> list[int]:
    if len(classes) > 1:
        return [classes.index(name) if name in classes else len(classes) for name in found.label]
    return list((found.columns["size_class"] - 1).tolist())


def overlay(pixels: Pixels, found: Ellipses, classes: Sequence[str] = ()) -> Pixels:
    """A detector's result drawn on its picture, as 8-bit RGB."""
    legend = groups(found, classes) or [("nothing found", (150, 150, 150))]
    return draw(pixels, found, list(map(class_colour, colour_indices(found, classes))), legend)
