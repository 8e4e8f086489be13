"""The spec that the server inspects by: the one it was given, or else the page's own."""

import hashlib
import itertools
import os
import shutil
import threading
from pathlib import Path
from typing import Any

from ovalis.errors import OvalisError
from ovalis.gauging.millimetres import Scale
from ovalis.inspection.draft import make_draft
from ovalis.inspection.spec import Spec, spec_scale
from ovalis.io.files import read_text, read_toml_record, replacing, validate, write_text
from ovalis.limits import MAX_SETTINGS_BYTES
from ovalis.web.schemas import Asked, Settings
from ovalis.web.station import ConflictError, Station
from ovalis.web.views import detect_options

SPEC_FILE = "ovalis-spec.toml"


class HoleLimits(Asked):
    """What the page lets a user edit of one kind of hole."""

    diameter: float
    tolerance: float


class Limits(Asked):
    """An edit to the spec of this `revision`."""

    revision: str
    holes: list[HoleLimits]
    position_tolerance: float | None = None


class SpecFile:
    """A spec given at the start is read once, and no request changes it."""

    def __init__(self, station: Station, given: Path | None) -> None:
        self._station, self._lock = station, threading.Lock()
        self._given_path = given and given.absolute()
        self._given = Spec.load(given) if given else None
        if self._given and (station.calibration or self._given.calibration):
            spec_scale(self._given, station.calibration)  # a mismatch stops the start

    @property
    def path(self) -> Path:
        """Where the spec is, or would be."""
        return self._given_path or self._station.workspace.own(SPEC_FILE)

    def current(self, mm_per_px: str | None = None) -> tuple[Spec, Scale | None]:
        """The spec, and the scale to measure with."""
        if not (self._given or self.path.exists()):
            raise OvalisError(
                "This server has no spec. Start it with --spec, or draft one on the page."
            )
        spec, scale = self._given or Spec.load(self.path), self._station.scale(mm_per_px)
        is_linked = not self._given and scale is None and spec.calibration
        if is_linked and not self._station.workspace.holds(Path(spec.calibration or "")):
            raise OvalisError("The spec's calibration lies outside the folder. Give --calibration.")
        return spec, spec_scale(spec, scale)

    def record(self) -> dict[str, Any] | None:
        """What the page shows of the spec, if there is one."""
        if not (self._given or self.path.exists()):
            return None
        spec = self._given or read_toml_record(self.path, Spec)
        shown = {"name", "count", "diameter", "tolerance"}
        return {
            "file": self.path.name,
            "fixed": bool(self._given),
            "revision": _revision(spec),
            "unit": spec.unit,
            "ungauged": len(spec.ignore),
            "position_tolerance": spec.position_tolerance,
            "holes": [hole.model_dump(include=shown) for hole in spec.holes],
        }

    def draft(self, name: str, settings: Settings) -> list[str]:
        """Draft the spec from an image of a good part. Returns why each other thing is left out."""
        self._check_changeable()
        station, scale = self._station, self._station.scale(settings.mm_per_px)
        options = settings.filters() | detect_options(station, name, settings)
        pixels = station.workspace.pixels(name)
        draft = make_draft(pixels, station.model(settings.model), scale, **options)
        spec = draft.spec
        if station.calibration_file and scale is station.calibration:
            link = Path(os.path.relpath(station.calibration_file, self.path.parent)).as_posix()
            spec = spec.model_copy(update={"calibration": link})
        with self._lock:
            if self.path.exists():
                self._keep_copy()
            write_text(self.path, spec.to_toml())
        return [f"({x:.0f}, {y:.0f}): {reason}" for (x, y, *_), reason in draft.left_out]

    def edit(self, limits: Limits) -> None:
        """Save new sizes and tolerances."""
        self._check_changeable()
        with self._lock:
            spec = read_toml_record(self.path, Spec)
            if limits.revision != _revision(spec) or len(limits.holes) != len(spec.holes):
                raise ConflictError("The spec was changed elsewhere. Look at it again.")
            content = spec.model_dump()
            content["position_tolerance"] = limits.position_tolerance
            for hole, edited in zip(content["holes"], limits.holes, strict=True):
                hole.update(edited.model_dump())
            text = validate(content, Spec, "The spec").to_toml()
            if read_text(self.path, MAX_SETTINGS_BYTES) != spec.to_toml():
                self._keep_copy()  # it has someone's comments or layout
            write_text(self.path, text)

    def _check_changeable(self) -> None:
        if self._given:
            raise OvalisError("The server was started with --spec, which the page does not change.")

    def _keep_copy(self) -> None:
        copies = (self.path.with_suffix(f".{number}.toml") for number in itertools.count(1))
        with replacing(next(copy for copy in copies if not os.path.lexists(copy))) as scratch:
            shutil.copyfile(self.path, scratch)


def _revision(spec: Spec) -> str:
    return hashlib.sha256(spec.to_toml().encode()).hexdigest()[:16]
