"""A model is a folder: `model.json`, described here, and its weights."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ovalis.errors import OvalisError
from ovalis.io.files import Strict, read_json_record, write_text

SHIPPED = Path(__file__).parent / "models"
CARD_FILE = "model.json"
NETWORK_FILE = "network.onnx"
WEIGHTS_FILE = "weights.npz"

Size = Annotated[float, Field(gt=0, le=1e5)]


class WorkingScale(Strict):
    """At which sizes the network sees a picture."""

    board_width: Size | None = None
    """For lumber: the picture is turned upright and reduced until the board is this wide."""
    board_width_mm: Size | None = None
    """The true width of the boards that the model learnt from, if it is known."""
    squash: Size | None = None
    """In those scans, millimetres per pixel along the board over those across it, if known."""
    zoom: Annotated[float, Field(ge=0.01, le=4)] = 1.0
    """Otherwise: the factor on the picture's own size."""
    largest_radius: Annotated[float, Field(ge=8, le=256)] = 36.0
    """Above this radius, in working pixels, an object is left to a reduced copy of the picture."""


class StageEntry(Strict):
    """A stage by its name in `pipeline.STAGES`, with what only that stage needs."""

    name: str
    settings: dict[str, Any] = {}


class ModelCard(Strict):
    """Everything about a model except its weights."""

    format_version: Literal[2] = 2
    method: str
    """The finder, by its name in `pipeline.METHODS`."""
    stages: list[StageEntry] = []
    """What follows the finder, in order."""
    classes: Annotated[list[str], Field(min_length=1)]
    threshold: Annotated[float, Field(gt=0, lt=1)]
    least_score: Annotated[float, Field(ge=0.01, lt=1)] = 0.1
    """What scores less in the finder is not an outline at all, whatever the threshold."""
    scale: WorkingScale = WorkingScale()
    rims: bool = False
    """Whether concentric outlines are rims of one object rather than duplicates."""
    settings: dict[str, Any] = {}
    """What only this method needs; the method checks it."""
    training_data: list[str] = []
    """Each source with its credit and licence."""
    scores: dict[str, float] = {}
    """On the validation data that chose the threshold."""
    command: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """Version 1 had the flag `refine` in place of stages."""
        if not isinstance(stored, dict) or stored.get("format_version") != 1:
            return stored
        card = stored | {"format_version": 2}
        if card.pop("refine", False):
            card["stages"] = [{"name": "edge_fit"}, {"name": "rims"}]
        if isinstance(threshold := card.get("threshold"), float) and threshold < 0.1:
            card["least_score"] = max(threshold, 0.01)
        return card

    @property
    def refine(self) -> bool:
        """Whether outlines are fitted to the image's edges."""
        return any(stage.name == "edge_fit" for stage in self.stages)

    def save(self, folder: Path) -> None:
        """Write `model.json` in a model's folder."""
        write_text(folder / CARD_FILE, self.model_dump_json(indent=2) + "\n")


def shipped_models() -> list[str]:
    """The names of the models that come with Ovalis."""
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD_FILE}"))


def find_model(model: str | os.PathLike[str]) -> Path:
    """The folder of a shipped model's name, or of a path."""
    if isinstance(model, str) and model in shipped_models():
        return SHIPPED / model
    if (Path(model) / CARD_FILE).is_file():
        return Path(model)
    raise OvalisError(
        f"There is no model '{model}'. Choose one of {', '.join(shipped_models())}, "
        f"or give a folder that holds a {CARD_FILE}."
    )


def read_card(folder: Path) -> ModelCard:
    """The card of the model in a folder, in today's format whichever it was stored in."""
    return read_json_record(folder / CARD_FILE, ModelCard)
