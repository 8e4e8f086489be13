"""Pass or fail, with the reason for each hole. What was not measured never passes."""

import os

from ovalis.api import Detector
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.draft import draft_spec
from ovalis.inspection.faults import Fault
from ovalis.inspection.judge import judge
from ovalis.inspection.readings import take_readings
from ovalis.inspection.results import Verdict
from ovalis.inspection.scene import Scene
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import Spec, spec_scale
from ovalis.io.images import ImageLike

__all__ = ["Fault", "Verdict", "draft_spec", "inspect", "spec_scale"]


def inspect(
    image: ImageLike,
    spec: Spec | str | os.PathLike[str],
    detector: Detector | None = None,
    scale: Scale | None = None,
    *,
    gamma: float | None = None,
) -> Verdict:
    """Pass or fail each part in a picture by its holes. A part may be moved and turned.

    The part's outer contour is not checked, unless it is a round rim that the spec names.

    Args:
        image: a path, a NumPy array (grey or RGB) or a Pillow image.
        spec: a `Spec`, or the path of its TOML file.
        detector: a model that fits edges; by default `round`. Pass one to spare loading it each time.
        scale: millimetres per pixel, as one number or (x, y), or a `Calibration`; by default the spec's.
        gamma: the tone curve that the image's file states, if an array is given for it. The spec's
            own `gamma` comes first.

    Returns:
        The verdict, with `passed`, the `faults`, the measured `holes` and each of the `parts`.

    Raises:
        OvalisError: if a file cannot be read, or the scale does not suit the spec or the image.

    Example:
        >>> import cv2, numpy as np
        >>> plate = cv2.circle(np.full((120, 160), 200, np.uint8), (70, 60), 20, 30, -1)
        >>> spec = Spec(unit="mm", holes=[{"diameter": 4, "tolerance": 0.2, "count": 2}])
        >>> verdict = inspect(plate, spec, scale=0.1)
        >>> verdict.passed, [fault.message for fault in verdict.faults]
        (False, ['missing: hole 4mm-2'])
    """
    spec = spec if isinstance(spec, Spec) else Spec.load(spec)
    scene = Scene.of(image, detector or Detector(), spec_scale(spec, scale), spec.gamma or gamma)
    return judge(take_readings(scene, Slots.of(spec)))
