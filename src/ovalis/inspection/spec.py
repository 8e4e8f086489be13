"""What a good part looks like, as a TOML file."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ovalis.arrays import Floats
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.filters import Polarity
from ovalis.gauging.millimetres import Scale
from ovalis.geometry.rims import Rims
from ovalis.io.files import Strict, read_toml_record

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Degrees = Annotated[float, Field(ge=0, le=360)]
Stretch = tuple[Degrees, Degrees, NotNegative, NotNegative]
"""From one direction to another, +x towards +y, and how much further in and out the edge may lie."""
MAX_HOLES = 20_000
CRACK = 0.28
"""The usual limit on a hairline: a crack one blur wide shows 0.38 of a hole's contrast."""
MIN_CONTRAST = 0.55
"""The usual limit on a hole's contrast over its neighbours', which uneven light stays above."""
_POINTS_ON_A_LINE = 4


class EdgeSpec(Strict):
    """What any rim of a hole must be. Lengths are in the spec's unit."""

    diameter: Positive
    tolerance: Positive
    """Plus or minus."""
    polarity: Polarity | None = None
    """How the inside looks against the outside."""
    roundness: Positive | None = None
    """The widest radial zone, and the most by which the longest diameter may exceed the shortest.

    By default it is twice `tolerance`.
    """
    burr: Positive | None = None
    chip: Positive | None = None
    """How far the edge may stray inward and outward from its ellipse; by default `tolerance`."""
    crack: Positive | None = None
    """The most that a hairline from the edge may show, as a share of the edge's contrast."""
    rough: Annotated[list[Stretch], Field(max_length=72)] = []
    """Stretches of edge that a good part does not show cleanly, such as a keyway or a glint."""


class RimSpec(EdgeSpec):
    """A further rim round a hole, such as a washer's outside or a counterbore."""

    concentricity: Positive
    """How far its centre may lie from the hole's."""


class HoleSpec(EdgeSpec):
    """One nominal size of hole."""

    name: str = ""
    count: Annotated[int, Field(ge=1, le=MAX_HOLES)]
    """How many such holes the part has."""
    min_open: Share | None = None
    """For a hole that is not plain inside: the least share that must look open."""
    min_contrast: Share | None = None
    """The least contrast, as a share of that of the holes nearby."""
    master_diameter: Positive | None = None
    """The true size on the master part, if it is not `diameter`."""
    positions: list[tuple[float, float]] | None = None
    """Each hole's centre, x right and y down, from any origin that the whole spec shares."""
    position_tolerance: Positive | None = None
    """For these holes, in place of the spec's."""
    other_rims: Annotated[list[RimSpec], Field(max_length=16)] = []

    @model_validator(mode="after")
    def _one_position_each(self) -> Self:
        if self.positions is not None and len(self.positions) != self.count:
            raise ValueError(f"count is {self.count} but there are {len(self.positions)} positions")
        return self


class CameraSpec(Strict):
    """How edges looked when the spec was set up. Pictures that look the same are measured alike."""

    dark: float
    bright: float
    """The two sides of an edge, as shares of white."""
    blur: Positive
    """In pixels."""
    curve: Annotated[float, Field(ge=-0.4, le=2)] = 0.0
    curve_error: NotNegative = 0.0
    gain: Positive = 1.0
    overshoot: NotNegative = 0.0
    clipping: float = 0.0
    clipping_error: NotNegative = 0.0
    """These six are the fields of a `Tone`."""
    offset: float | None = None
    offset_error: NotNegative = 0.0
    """From a master part: pixels by which a bright hole's diameter reads high, and their error."""


class LookSpec(Strict):
    """How a good hole that is not plain looks. A draft writes it."""

    outline: tuple[float, float, Positive, Positive, float]
    """The hole's x, y, semi-axes and angle, in the spec's coordinates."""
    step: Positive
    """From one sample of the picture to the next."""
    white: Positive
    """The brightness that the picture's 255 stands for."""
    margin: NotNegative
    """The least change that counts, as a share of `white`."""
    picture: str = Field(repr=False)
    """A JPEG in Base64."""

    @property
    def in_samples(self) -> Floats:
        """The outline in the picture's samples, about its middle."""
        _, _, a, b, theta = self.outline
        return np.array([0, 0, a / self.step, b / self.step, theta])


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
    gamma: Positive | None = None
    """The camera's tone curve, for pictures whose edges do not show it: 1 is linear, 2.2 sRGB."""
    rims: Rims = "inner"
    """Which outline of a hole is gauged."""
    position_tolerance: Positive | None = None
    """How far a hole may lie from its place."""
    allow_flip: bool = False
    """Whether the part may lie on its other face."""
    min_coverage: Share = 0.75
    """A hole with less of its outline in place counts as not measured."""
    ignore_below: Positive | None = None
    ignore_above: Positive | None = None
    """Round things outside these diameters are not the part's holes."""
    ignore: Annotated[list[tuple[float, float, Positive]], Field(max_length=MAX_HOLES)] = []
    """The x, y and diameter of round things that a good part has and that are not gauged."""
    area: Annotated[list[tuple[float, float]], Field(min_length=3)] | None = None
    """The corners of a polygon, outside which nothing is an extra hole."""
    camera: CameraSpec | None = None
    holes: Annotated[list[HoleSpec], Field(min_length=1)]
    looks: Annotated[list[LookSpec], Field(max_length=MAX_HOLES)] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(hole.positions for hole in self.holes) != (self.position_tolerance is not None):
            raise ValueError("positions and position_tolerance go together")
        if (self.ignore or self.area or self.looks) and self.position_tolerance is None:
            raise ValueError("ignore, area and looks move with the holes, so these need positions")
        edges = [
            edge for hole in self.holes if not hole.positions for edge in (hole, *hole.other_rims)
        ]
        if any(edge.rough for edge in edges):
            raise ValueError("rough stretches turn with the part, so their holes need positions")
        if self.mm_per_px and self.calibration:
            raise ValueError("give mm_per_px or calibration, not both")
        if self.unit == "px" and (self.mm_per_px or self.calibration):
            raise ValueError('a scale needs unit = "mm"')
        if sum(hole.count for hole in self.holes) > MAX_HOLES:
            raise ValueError(f"a part may have at most {MAX_HOLES:,} holes")
        low, high = self.ignore_below or 0, self.ignore_above or float("inf")
        if unseen := [hole.diameter for hole in self.holes if not low <= hole.diameter <= high]:
            raise ValueError(f"ignore_below or ignore_above leaves out the holes of {unseen[0]:g}")
        return self

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Spec":
        """Read a spec from a TOML file.

        Args:
            path: the file. A calibration that it names is taken relative to it.

        Returns:
            The spec.

        Raises:
            OvalisError: if the file cannot be read, or a key or a value is wrong.

        Example:
            >>> import tempfile
            >>> spec = Spec(unit="px", holes=[HoleSpec(diameter=40, tolerance=1, count=2)])
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     _ = Path(folder, "part.toml").write_text(spec.to_toml())
            ...     Spec.load(Path(folder, "part.toml")) == spec
            True
        """
        spec = read_toml_record(Path(path), Spec)
        if spec.calibration is None:
            return spec
        return spec.model_copy(update={"calibration": str(Path(path).parent / spec.calibration)})

    def to_toml(self) -> str:
        """Give the text of a spec file.

        Returns:
            TOML, which `load` reads back.

        Example:
            >>> spec = Spec(unit="px", holes=[HoleSpec(diameter=40, tolerance=1, count=2)])
            >>> spec.to_toml().splitlines()[:2]
            ['format_version = 1', 'unit = "px"']
        """
        return _toml_table(self.model_dump(exclude_none=True), "")


def spec_scale(spec: Spec, given: Scale | None = None) -> Scale | None:
    """The scale to measure with: the one given, or else the spec's own."""
    scale = given
    if scale is None:
        scale = Calibration.load(spec.calibration) if spec.calibration else spec.mm_per_px
    if (scale is None) != (spec.unit == "px"):
        need = "needs --mm-per-px or --calibration" if scale is None else "takes no scale"
        raise OvalisError(f"The spec is in {spec.unit}, so it {need}")
    return scale


def _toml_table(values: dict[str, Any], prefix: str) -> str:
    """Laid out for editing. A TOML library would give each coordinate a line of its own."""
    import tomli_w

    lines, tables = [], []
    for key, value in sorted(values.items(), key=lambda item: item[0] != "name"):
        if isinstance(value, dict):
            tables.append(f"\n[{prefix}{key}]\n" + _toml_table(value, ""))
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            tables += [f"\n[[{prefix}{key}]]\n" + _toml_table(item, f"{key}.") for item in value]
        elif isinstance(value, list):
            points = [str(list(point)) for point in value]
            starts = range(0, len(points), _POINTS_ON_A_LINE)
            rows = [", ".join(points[start : start + _POINTS_ON_A_LINE]) for start in starts]
            text = rows[0] if len(rows) == 1 else "".join(f"\n    {row}," for row in rows) + "\n"
            lines.append(f"{key} = [{text}]\n")
        elif isinstance(value, tuple):
            lines.append(f"{key} = {list(value)}\n")
        else:
            lines.append(tomli_w.dumps({key: value}))
    return "".join(lines + tables)
