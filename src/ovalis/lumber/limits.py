"""A user's limits for each class of board, as their TOML file states them."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ovalis.io.files import Strict, read_toml_record

Limit = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class KnotLimits(Strict):
    """Limits on the sizes and numbers of knots. One that is left out is not checked."""

    max_diameter_mm: Limit | None = None
    """Of a knot's longest diameter."""
    max_width_across_mm: Limit | None = None
    max_edge_knot_width_mm: Limit | None = None
    max_share_of_width: Share | None = None
    """Of a knot's width across a wide face."""
    max_share_of_thickness: Share | None = None
    """Of a knot's width across a narrow face."""
    max_knots_per_metre: Annotated[int, Field(ge=0)] | None = None
    """In the worst metre. A knot with several faces counts once."""
    max_cluster_width_mm: Limit | None = None
    """Of the sum of the widths on one face within 150 mm along the board."""
    max_cluster_share: Share | None = None
    """The same as a share of that face."""
    ignore_below_mm: Limit | None = None
    """Smaller knots, by their longest diameter, are left out of the limits above."""


class ClassLimits(KnotLimits):
    """What the knots of one class of board may be."""

    name: str
    max_knot_area_ratio: Share | None = None
    max_margin_knot_area_ratio: Share | None = None
    forbidden: list[str] = []
    """Knot classes, such as "missing"."""
    knots: dict[str, KnotLimits] = {}
    """Further limits for single knot classes, by name."""


class GradingRules(Strict):
    """Classes of board and their limits, as in the `[[class]]` tables of a TOML file.

    Example:
        >>> rules = GradingRules.model_validate({"class": [{"name": "A", "max_diameter_mm": 20}]})
        >>> rules.classes[0].max_diameter_mm
        20.0
    """

    classes: Annotated[list[ClassLimits], Field(alias="class", min_length=1)]
    """Best first."""

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "GradingRules":
        """Read the rules from a TOML file.

        Args:
            path: the file.

        Raises:
            OvalisError: if the file cannot be read, or a key or a value is wrong.
        """
        return read_toml_record(Path(path), GradingRules)
