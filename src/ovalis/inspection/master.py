"""Removing what is left of the camera's offset, with a master part of known size."""

import numpy as np

from ovalis.api import Detector
from ovalis.errors import OvalisError
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.judge import judge
from ovalis.inspection.readings import Readings, take_readings
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import Spec, spec_scale
from ovalis.io.images import ImageLike

_LARGEST_OFFSET_BLURS = 8  # in diameter; deep clipping of an sRGB picture comes near this
_LEAST_ERROR = 0.01  # px
_DISQUALIFYING = {"missing", "polarity", "blocked"}


def with_master(
    spec: Spec, image: ImageLike, detector: Detector | None = None, scale: Scale | None = None
) -> Spec:
    """Measure a master part, so that parts under the same camera and light read true.

    Args:
        spec: what a good part looks like. The master's holes are taken to be exactly their
            `master_diameter`, or else their `diameter`.
        image: a path, a NumPy array (grey or RGB) or a Pillow image of the master part.
        detector: a model that fits edges; by default `round`.
        scale: millimetres per pixel, as one number or (x, y), or a `Calibration`; by default the spec's.

    Returns:
        The spec with the `camera` that the master showed.

    Raises:
        OvalisError: if the image does not show that part, or its sizes are too far off for any camera.

    Example:
        >>> import cv2
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> spec = Spec(unit="px", holes=[{"diameter": 40.5, "tolerance": 0.3, "count": 1}])
        >>> 0.3 < with_master(spec, plate).camera.offset < 0.6
        True
    """
    scene = Scene.of(image, detector or Detector(), spec_scale(spec, scale), spec.gamma)
    readings = take_readings(scene, Slots.of(spec.model_copy(update={"camera": None})))
    for fault in judge(readings).faults:
        if fault.kind in _DISQUALIFYING:
            raise OvalisError(f"The master part is not a good one: {fault.message}")
    if not (readings.camera and readings.outlines.fitted.all() and not readings.outlines.cut.any()):
        raise OvalisError("The master part has a hole that is cut or has no clean edge")
    # Measured again just as the parts will be.
    camera = readings.camera.model_copy(update={"offset": 0.0, "offset_error": _LEAST_ERROR})
    offset, error = _offset(
        take_readings(scene, Slots.of(spec.model_copy(update={"camera": camera})))
    )
    if abs(offset) > _LARGEST_OFFSET_BLURS * camera.blur:
        raise OvalisError(
            f"The master part's holes are {abs(offset):.1f} px from their sizes, which no camera "
            "explains. Is the scale right, and is this the master?"
        )
    found = {"offset": round(offset, 3), "offset_error": round(error, 3)}
    return spec.model_copy(update={"camera": camera.model_copy(update=found)})


def _offset(readings: Readings) -> tuple[float, float]:
    """Pixels by which a bright hole's diameter reads high, and the error of that for another hole."""
    certified = readings.slots.given("master_diameter")
    true = np.where(np.isnan(certified), readings.slots.diameter, certified)[readings.slot]
    offsets = (readings.diameter - true) / readings.pixel * np.sign(readings.edges.contrast)
    scatter = offsets.std(ddof=1) if len(offsets) > 1 else np.mean(readings.outlines.diameter_se)
    return float(offsets.mean()), max(float(scatter), _LEAST_ERROR)
