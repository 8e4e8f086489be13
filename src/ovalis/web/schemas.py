"""The bodies of requests and answers, which also make the OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ovalis.gauging.filters import Polarity
from ovalis.geometry.rims import Rims
from ovalis.limits import MAX_COORDINATE
from ovalis.options import parse_diameter, parse_numbers

_MOST_REPEATS = 400  # of one parameter; enough for a region round each well of a plate of 384

Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]
SemiAxis = Annotated[float, Field(ge=1e-3, lt=MAX_COORDINATE)]
Angle = Annotated[float, Field(ge=-6.3, le=6.3)]
ClassName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]


class Asked(BaseModel):
    """Part of a request. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Outline(BaseModel):
    """A row of the results CSV. Further columns, such as `diameter` and `object`, come along."""

    model_config = ConfigDict(extra="allow")

    cx: float
    cy: float
    a: float
    b: float
    theta: float
    score: float
    label: str


class Detection(BaseModel):
    """The outlines found in one image, whose width and height are in pixels."""

    image: str
    width: int
    height: int
    count: int = Field(description="Objects; the rims of one object count once.")
    ellipses: list[Outline]


class Inspection(BaseModel):
    """The verdict on one image, as `ovalis inspect --json` gives it."""

    image: str
    passed: bool
    faults: list[dict[str, Any]]
    ellipses: list[Outline] = Field(description="The rims that were found.")
    parts: list[dict[str, Any]] = Field(description="Each with its `faults` and `holes`.")


class Measuring(Asked):
    """The options that every request on an image has."""

    model: str | None = None
    mm_per_px: str | None = Field(default=None, description="X or X,Y")


class Options(Measuring):
    """The options of `ovalis detect`, spelt as they are there."""

    threshold: float | None = None
    diameter: str | None = Field(default=None, description="MIN:MAX in pixels, or 4:6mm")
    like: list[str] = Field(default=[], description="X,Y of an example", max_length=_MOST_REPEATS)
    region: list[str] = Field(default=[], description="X,Y,W,H", max_length=_MOST_REPEATS)
    polarity: Polarity | None = None
    rims: Rims = "all"

    def filters(self) -> dict[str, Any]:
        """As keyword arguments of `Detector.__call__`."""
        return {
            "threshold": self.threshold,
            "like": [parse_numbers(text, "like", "X,Y") for text in self.like] or None,
            "region": [parse_numbers(text, "region", "X,Y,W,H") for text in self.region] or None,
            "polarity": self.polarity,
            "rims": self.rims,
            **parse_diameter(self.diameter),
        }


class InspectQuery(Measuring):
    """The query of `/api/inspect`."""

    name: str | None = Field(
        default=None, description="Returned as `image`; by default the file's name"
    )


class DetectQuery(Options, InspectQuery):
    """The query of `/api/detect`."""


class Settings(Options):
    """What the page's controls say."""

    example_image: str = ""
    """The image in which the points of `like` lie."""


class Label(Asked):
    """An outline that a person may correct. Its `id` stays whatever is done to it."""

    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
    cx: Coordinate
    cy: Coordinate
    a: SemiAxis
    b: SemiAxis
    theta: Angle
    score: float = 1.0
    label: ClassName = ""
    ignore: bool = False
    cells: dict[str, str] = {}
    """The user's own columns, which come back with a label whose deletion is undone."""


class Alteration(Asked):
    """The fields of a label that an edit sets. The others stay."""

    cx: Coordinate | None = None
    cy: Coordinate | None = None
    a: SemiAxis | None = None
    b: SemiAxis | None = None
    theta: Angle | None = None
    label: ClassName | None = None
    ignore: bool | None = None


class Change(Asked):
    """An edit to one image's labels. It is not the whole list, so two tabs never undo each other."""

    id: Annotated[str, Field(pattern=r"^[0-9a-z-]{1,64}$")]
    image: str
    picture: str
    """The digest of the image's file as the user saw it."""
    start: list[Label] | None = None
    """What the labels begin with if the image has none yet. None if the user saw it with labels."""
    add: list[Label] = []
    alter: dict[str, Alteration] = {}
    remove: list[str] = []
    reviewed: bool | None = None
    release: bool = False
    """Whether an image that is left with no outline is unlabelled again, and not empty."""


class View(Asked):
    """What the page shows of an image: these labels, or else the model's outlines."""

    image: str
    settings: Settings
    labels: list[Label] | None = None
