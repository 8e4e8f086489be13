"""The commands that give what the page gives, quoted for the server's shell."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from ovalis.detectors.card import SHIPPED
from ovalis.web.schemas import Settings
from ovalis.web.station import Station

_FILTERS = ("threshold", "diameter", "like", "region", "polarity", "rims")


def model_word(station: Station, name: str | None) -> str:
    """A served model as `--model` takes it."""
    folder = station.model(name).folder
    return folder.name if folder.parent == SHIPPED else str(folder)


def detect_command(station: Station, settings: Settings) -> str:
    """The command that counts the folder with these settings."""
    paths = [station.workspace.folder]
    if settings.like:  # its points lie in the first image
        example = station.workspace.frame(settings.example_image)
        if (example.page or 1) > 1:
            return (
                "# The command takes points only on a file's first page. Give --like a label file."
            )
        paths.insert(0, Path(example.place))
    words = ["detect", *paths, "--model", model_word(station, settings.model)]
    given = settings.model_dump(include=set(_FILTERS), exclude_defaults=True)
    for option, value in given.items():
        for text in value if isinstance(value, list) else [value]:
            words += [f"--{option}", text]
    words += _scale_words(station, settings.mm_per_px)
    return _command([*words, "--summary", "summary.csv", "--csv", "outlines.csv"])


def inspect_command(station: Station, spec: Path, model: str | None) -> str:
    """The command that inspects the folder."""
    words = ["inspect", station.workspace.folder, "--spec", spec]
    words += ["--model", model_word(station, model), *_scale_words(station, None)]
    return _command([*words, "--summary", "verdicts.csv", "--csv", "holes.csv"])


def train_command(labels: Path, start: str, length: Iterable[object], out: Path) -> str:
    """The command that teaches a model. `length` is `--minutes` or `--steps` with its value."""
    return _command(["train", labels, "--from", start, *length, "--out", out])


def _scale_words(station: Station, mm_per_px: str | None) -> list[str]:
    if mm_per_px:
        return ["--mm-per-px", mm_per_px]
    return ["--calibration", str(station.calibration_file)] if station.calibration_file else []


def _command(words: Iterable[object]) -> str:
    quote = _for_powershell if os.name == "nt" else shlex.quote
    return " ".join(quote(str(word)) for word in ["ovalis", *words])


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # curly quotes end one too
