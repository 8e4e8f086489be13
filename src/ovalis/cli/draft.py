"""`ovalis inspect --draft`: writing a spec, and saying what it gauges."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from ovalis.api import Detector
from ovalis.batch.model import Model
from ovalis.batch.options import options_for, prepare_options
from ovalis.cli.console import say
from ovalis.cli.filters import files_among
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import Scale
from ovalis.gauging.summary import counted
from ovalis.inspection.draft import make_draft
from ovalis.inspection.drawings import DRAWING_SUFFIXES, draft_from_drawing
from ovalis.inspection.master import with_master
from ovalis.inspection.spec import Spec
from ovalis.io.files import protect_inputs, write_text
from ovalis.io.frames import Frames
from ovalis.io.images import write_image
from ovalis.io.overwriting import ResultFile

_MOST_PARTS = 50  # all are held in memory
_MOST_SIZES_SHOWN = 8
_MOST_PLACES_SHOWN = 40


def write_draft(
    paths: list[Path],
    out: Path,
    model: str,
    scale: Scale | None,
    calibration: Path | None,
    master: Path | None,
    draw: Path | None,
    filters: dict[str, Any],
    overwrite: bool,
) -> None:
    """Draft a spec from good parts or from a drawing. `calibration` is the file of `scale`."""
    protect_inputs([out], filter(None, [*paths, calibration, master, *files_among(filters)]))
    with ResultFile(out, "spec", ".toml").writing(overwrite):
        if any(path.suffix.lower() in DRAWING_SUFFIXES for path in paths):
            spec, notes = _from_drawing(paths, scale, filters), list[str]()
        else:
            spec, notes = _from_photographs(paths, model, scale, draw, filters)
        if master:
            spec = with_master(spec, master, Detector(model), scale)
        if calibration:
            link = Path(os.path.relpath(calibration, out.parent)).as_posix()
            spec = spec.model_copy(update={"calibration": link})
        write_text(out, spec.to_toml())
    sizes = [f"{hole.count} x {hole.diameter:g} {spec.unit}" for hole in spec.holes]
    if len(sizes) > _MOST_SIZES_SHOWN:
        diameters = [hole.diameter for hole in spec.holes]
        count = sum(hole.count for hole in spec.holes)
        sizes = [f"{count} holes of {min(diameters):g} to {max(diameters):g} {spec.unit}"]
    for line in [f"{out}: {', '.join(sizes)}", *notes]:
        say(line)
    say("The outer contour is not checked, unless it is one of these holes' other_rims.")


def _from_drawing(paths: list[Path], scale: Scale | None, filters: dict[str, Any]) -> Spec:
    usable = {name: filters.get(name) for name in ("diameter_mm", "polarity")}
    others = [filters.get(name) for name in ("like", "region", "diameter", "threshold")]
    if len(paths) > 1 or any(others) or filters["rims"] != "all":
        raise OvalisError(
            "A drawing is drafted alone, and its only filters are --polarity and a --diameter in mm"
        )
    spec = draft_from_drawing(paths[0], **usable)
    return spec if isinstance(scale, Calibration) else spec.model_copy(update={"mm_per_px": scale})


def _from_photographs(
    paths: list[Path], model: str, scale: Scale | None, draw: Path | None, filters: dict[str, Any]
) -> tuple[Spec, list[str]]:
    """The spec, and a line for each reason that something was left out."""
    frames = Frames(paths)
    parts = [frame for frame, _ in zip(frames, range(_MOST_PARTS + 1), strict=False)]
    if len(parts) > _MOST_PARTS:
        raise OvalisError(f"--draft takes at most {_MOST_PARTS} images of good parts")
    options = options_for(parts[0], prepare_options(filters, frames, Model.find(model)))
    images = [frame.read() if frame.page else Path(frame.place) for frame in parts]
    draft = make_draft(images, Detector(model), scale, **options)
    if draw:
        write_image(parts[0].overlay_path(draw), draft.overlay(parts[0].read()))
    places = defaultdict(list)
    for (x, y, *_), reason in draft.left_out:
        places[reason].append(f"({x:.0f}, {y:.0f})")
    notes = []
    for reason, own in places.items():
        more = f" and {len(own) - _MOST_PLACES_SHOWN} more" * (len(own) > _MOST_PLACES_SHOWN)
        notes.append(
            f"Left out {len(own)}, {reason}: at {' '.join(own[:_MOST_PLACES_SHOWN])}{more}"
        )
    if rough := sum(hole.count for hole in draft.spec.holes if hole.rough):
        notes.append(f"Rough on {counted(rough, 'hole')}: flaws there must be larger to be seen")
    if looks := len(draft.spec.looks):
        notes.append(
            f"Not plain inside, so also compared with this picture: {counted(looks, 'hole')}. "
            "Keep the light as it is."
        )
    return draft.spec, notes
