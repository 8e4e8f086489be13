"""What a good part looks like, as a TOML file."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ovalis.geometry.rims import Rims
from ovalis.io.files import Strict, read_toml_record

Positive = Annotated[float, Field(gt=0)]
MAX_HOLES = 20_000


class HoleSpec(Strict):
    """One nominal size. Lengths are in the spec's unit."""

    name: str = ""
    diameter: Positive
    tolerance: Positive
    """Plus or minus."""
    count: Annotated[int, Field(ge=1, le=MAX_HOLES)]
    """How many such holes the part has."""
    roundness: Positive | None = None
    """The most by which the longest diameter may exceed the shortest."""
    positions: list[tuple[float, float]] | None = None
    """Each hole's centre, x right and y down, from any origin that the whole spec shares."""

    @model_validator(mode="after")
    def _one_position_each(self) -> Self:
        if self.positions is not None and len(self.positions) != self.count:
            raise ValueError(f"count is {self.count} but there are {len(self.positions)} positions")
        return self


class Spec(Strict):
    """The holes that a good part has, and their tolerances. Lengths are in `unit`.

    The fields are the keys of a spec file.

    Example:
        >>> bolts = HoleSpec(diameter=6, tolerance=0.1, count=4)
        >>> Spec(unit="mm", mm_per_px=0.05, holes=[bolts]).rims
        'inner'
    """

    format_version: Literal[1] = 1
    unit: Literal["mm", "px"]
    mm_per_px: Positive | tuple[Positive, Positive] | None = None
    """One number, or x and y."""
    calibration: str | None = None
    """A file; in a spec file, relative to that file."""
    rims: Rims = "inner"
    """Which outline of a hole is gauged."""
    position_tolerance: Positive | None = None
    """How far a hole may lie from its place."""
    min_coverage: Annotated[float, Field(ge=0, le=1)] = 0.75
    """A hole with less of its outline in place counts as not measured."""
    ignore_below: Positive | None = None
    ignore_above: Positive | None = None
    """Round things outside these diameters are not the part's holes."""
    holes: Annotated[list[HoleSpec], Field(min_length=1)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(hole.positions for hole in self.holes) != (self.position_tolerance is not None):
            raise ValueError("positions and position_tolerance go together")
        if self.mm_per_px and self.calibration:
            raise ValueError("give mm_per_px or calibration, not both")
        if self.unit == "px" and (self.mm_per_px or self.calibration):
            raise ValueError('a scale needs unit = "mm"')
        if sum(hole.count for hole in self.holes) > MAX_HOLES:
            raise ValueError(f"a part may have at most {MAX_HOLES:,} holes")
        return self

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Spec":
        """Read a spec from a TOML file.

        Raises:
            OvalisError: if the file cannot be read, or a key or a value is wrong.
        """
        spec = read_toml_record(Path(path), Spec)
        if spec.calibration is None:
            return spec
        return spec.model_copy(update={"calibration": str(Path(path).parent / spec.calibration)})

    def to_toml(self) -> str:
        """The text of a spec file, which `load` reads back."""

        def lines(values: dict[str, object]) -> str:
            return "".join(
                f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
                for key, value in values.items()
            )

        settings = self.model_dump(exclude_none=True)
        tables = ["\n[[holes]]\n" + lines(hole) for hole in settings.pop("holes")]
        return lines(settings) + "".join(tables)
