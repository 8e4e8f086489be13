"""The columns of a result, each declared once. The manual's table is made from this one."""

from typing import NamedTuple


class Column(NamedTuple):
    """What a column holds."""

    type: type
    unit: str
    meaning: str
    from_pixels: bool = False
    """Whether it was read from the picture along the outline, and so is void for another outline."""


SHAPE_FIELDS = ("cx", "cy", "a", "b", "theta")
MILLIMETRE_FIELDS = ("x_mm", "y_mm", "a_mm", "b_mm", "diameter_mm")

COLUMNS = {
    "cx": Column(float, "px", "The centre's x"),
    "cy": Column(float, "px", "The centre's y"),
    "a": Column(float, "px", "The longer semi-axis"),
    "b": Column(float, "px", "The shorter semi-axis"),
    "theta": Column(float, "rad", "The direction of `a`, from +x towards +y"),
    "score": Column(float, "", "How sure the model is, from 0 to 1"),
    "label": Column(str, "", "The class"),
    "diameter": Column(float, "px", "The diameter of the circle of equal area, 2·√(a·b)"),
    "fitted": Column(
        bool,
        "",
        "Whether the outline was fitted to an edge; if not, the next three are empty",
        True,
    ),
    "residual": Column(float, "px", "The RMS distance of the edge from the outline", True),
    "coverage": Column(
        float, "", "The share of the outline where the edge was seen in place", True
    ),
    "diameter_se": Column(
        float, "px", "The diameter's standard error, from noise and from the camera", True
    ),
    "object": Column(int, "", "From 1 in reading order; the rims of one object share it"),
    "cut": Column(bool, "", "Whether the image's border cuts the outline"),
    "x_mm": Column(float, "mm", "The centre's x in the part's plane"),
    "y_mm": Column(float, "mm", "The centre's y in the part's plane"),
    "a_mm": Column(float, "mm", "The longer semi-axis in the part's plane"),
    "b_mm": Column(float, "mm", "The shorter semi-axis in the part's plane"),
    "diameter_mm": Column(float, "mm", "The diameter in the part's plane"),
    "size_class": Column(int, "", "The object's group of like sizes, from 1 for the smallest"),
    "brightness_inside": Column(
        float, "", "The median luminance just inside the outline, in the image's own units", True
    ),
    "brightness_outside": Column(float, "", "The same just outside it", True),
    "region": Column(int, "", "From 1 in the order given: the first to hold the object's centre"),
}
