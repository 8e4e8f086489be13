"""What one server works with: its folder, models, labels and scale."""

import logging
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from ovalis.api import Detector
from ovalis.detectors.card import CARD_FILE
from ovalis.errors import OvalisError
from ovalis.gauging.calibration import Calibration
from ovalis.gauging.millimetres import Scale
from ovalis.options import parse_mm_per_px
from ovalis.web.label_store import LabelStore
from ovalis.web.workspace import Workspace

TAUGHT_FOLDER = "ovalis-models"


class ConflictError(OvalisError):
    """A request was made for a folder, a picture or a spec that is no longer the server's."""


class Station:
    """The models are those that the server started with, and those taught in its folder."""

    def __init__(
        self, folder: Path, models: Mapping[str, Detector], calibration: Path | None = None
    ) -> None:
        self.workspace = Workspace(folder)
        self.labels = LabelStore(self.workspace)
        self.calibration_file = calibration and calibration.absolute()
        self.calibration = Calibration.load(calibration) if calibration else None
        self.models = dict(models)
        for card in sorted((self.workspace.folder / TAUGHT_FOLDER).glob(f"*/{CARD_FILE}")):
            home = card.parent
            if home.name not in self.models and all(map(self.workspace.holds, home.iterdir())):
                try:
                    self.add_model(home)
                except OvalisError as error:
                    logging.getLogger("ovalis").warning("%s is left out: %s", home, error)

    def add_model(self, folder: Path) -> None:
        """Offer a model under its folder's name."""
        self.models = self.models | {folder.name: warmed_up(Detector(folder))}

    def model(self, name: str | None) -> Detector:
        """The model of this name, or the first if no name is given."""
        if name is not None and name not in self.models:
            raise OvalisError(
                f"This server has no model '{name}'. It has {', '.join(self.models)}."
            )
        return self.models[name or next(iter(self.models))]

    def scale(self, mm_per_px: str | None) -> Scale | None:
        """A request's own scale, or else the server's calibration."""
        return parse_mm_per_px(mm_per_px) if mm_per_px else self.calibration


def warmed_up(detector: Detector) -> Detector:
    """A model that has run once, so that no request waits for the compiler."""
    detector(cv2.circle(np.full((96, 96), 200, np.uint8), (48, 48), 15, 40, -1))
    return detector
