"""The bodies of requests and answers, which also make the OpenAPI description."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ovalis.geometry import Ellipses
from ovalis.limits import MAX_COORDINATE

Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]
SemiAxis = Annotated[float, Field(ge=0.01, lt=MAX_COORDINATE)]


class Outline(BaseModel):
    """A row of the results CSV. Further columns, such as `diameter` and `object`, come along."""

    model_config = ConfigDict(allow_inf_nan=False, extra="allow")

    cx: Coordinate
    cy: Coordinate
    a: SemiAxis
    b: SemiAxis
    theta: Coordinate
    score: float = 1.0
    label: Annotated[str, Field(max_length=200)] = ""
    ignore: bool = False

    @property
    def shape(self) -> tuple[float, ...]:
        """cx, cy, a, b and theta."""
        return self.cx, self.cy, self.a, self.b, self.theta


class Detection(BaseModel):
    """The outlines found in one image, whose width and height are in pixels."""

    image: str
    width: int
    height: int
    count: int = Field(description="Objects; the rims of one object count once.")
    ellipses: list[Outline]


class Change(BaseModel):
    """An edit to one image's labels. It is not the whole list, so two tabs never undo each other."""

    start: list[Outline] = []
    """What the image begins with, if it has no labels yet."""
    add: list[Outline] = []
    remove: list[Outline] = []
    reviewed: bool | None = None


class View(BaseModel):
    """The outlines that the page shows."""

    outlines: list[Outline]
    model: str
    mm_per_px: str | None = None


def to_ellipses(outlines: Sequence[Outline]) -> Ellipses:
    """The shapes, scores and labels, without any further columns."""
    return Ellipses(
        [o.shape for o in outlines], [o.score for o in outlines], [o.label for o in outlines]
    )
