"""The options that choose which outlines count."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ovalis.errors import OvalisError
from ovalis.options import is_numbers, parse_diameter, parse_numbers

Like = Annotated[
    list[str] | None,
    typer.Option(
        metavar="EXAMPLES|X,Y",
        help="Only things like those in a label file, or at these points of the first image.",
    ),
]
Region = Annotated[
    list[str] | None,
    typer.Option(metavar="X,Y,W,H|MASK", help="Count only here. Repeat it for a count of each."),
]
Polarity = Annotated[
    Literal["dark", "bright"] | None,
    typer.Option(help="Only outlines that are so, against their surroundings."),
]
Diameter = Annotated[
    str | None,
    typer.Option(metavar="MIN:MAX", help="In pixels, or as in 4:6mm. Either may be left out."),
]
Rims = Annotated[
    Literal["all", "inner", "outer"], typer.Option(help="Which outlines of an object to keep.")
]
Threshold = Annotated[
    float | None, typer.Option(metavar="T", help="The least score, 0 to 1 [default: the model's].")
]


def parse_filters(
    like: list[str] | None,
    region: list[str] | None,
    polarity: str | None,
    diameter: str | None,
    rims: str,
    threshold: float | None,
) -> dict[str, Any]:
    """The options as keyword arguments of `Detector.__call__`."""
    regions = [
        parse_numbers(text, "--region", "X,Y,W,H") if is_numbers(text) else Path(text)
        for text in region or []
    ]
    return {
        "like": _parse_like(like) if like else None,
        "region": regions or None,
        "polarity": polarity,
        "rims": rims,
        "threshold": threshold,
        **parse_diameter(diameter),
    }


def files_among(filters: dict[str, Any]) -> list[Path]:
    """The examples' file and the masks, which no output may replace."""
    return [
        part for part in (filters["like"], *(filters["region"] or ())) if isinstance(part, Path)
    ]


def _parse_like(texts: list[str]) -> Path | list[tuple[float, ...]]:
    if all(map(is_numbers, texts)):
        return [parse_numbers(text, "--like", "X,Y") for text in texts]
    if len(texts) > 1:
        raise OvalisError("--like takes one label file, or any number of points X,Y")
    return Path(texts[0])
