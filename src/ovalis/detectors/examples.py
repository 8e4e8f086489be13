"""Examples that serve many pictures."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ovalis.detectors.like import Marks
from ovalis.detectors.likeness import Traits

Place = tuple[str, int | None]


@dataclass(frozen=True)
class Examples:
    """What `Detector.examples` has seen of some objects. Pass it as `like=`; it also pickles.

    Example:
        >>> import cv2, numpy as np, ovalis
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> ovalis.load().examples(plate, [(70, 60)])
        Examples(1)
    """

    traits: Traits
    marks: Mapping[Place, Marks] = field(default_factory=dict)
    """The points or outlines in each file and page that the examples came from."""

    def for_file(self, path: str | os.PathLike[str], page: int | None = None) -> "Marks | Examples":
        """Choose what serves one image.

        Args:
            path: the image's file.
            page: its page from 1, if the file has several.

        Returns:
            The image's own examples if it has any, and otherwise all.
        """
        return self.marks.get(place_of(path, page), self)

    def __repr__(self) -> str:
        return f"Examples({len(self.traits.size)})"


def place_of(path: str | os.PathLike[str], page: int | None = None) -> Place:
    """The same for every way of naming one picture."""
    return os.path.normcase(Path(path).resolve()), page
