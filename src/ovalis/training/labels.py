"""Checking a user's labels before any time is spent on them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.outline import visible_parts
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.io.labels.regions import class_names
from ovalis.io.sets import LabelledImage

_MOST_CLASSES, _FAULTS_SHOWN = 100, 10


def unify_classes(
    images: Sequence[LabelledImage], known: Sequence[str]
) -> tuple[list[LabelledImage], list[str]]:
    """Give spellings that differ only in case one name. Returns the images and their classes."""
    spelling = {name.casefold(): name for name in known}
    unified, used = [], set()
    for image in images:
        old = image.ellipses
        names = np.array(
            [spelling.setdefault(name.casefold(), name) for name in class_names(old)], str
        )
        used |= set(names[~old.columns["ignore"]].tolist())
        unified.append(replace(image, ellipses=Ellipses(old.params, old.score, names, old.columns)))
    if not used:
        raise OvalisError("The set has no labelled object to learn from")
    if len(used) > _MOST_CLASSES:
        raise OvalisError(f"The labels have {len(used)} classes; the limit is {_MOST_CLASSES}")
    return unified, list(known) if len(used) > 1 and used <= set(known) else sorted(used)


def check_labels(images: Sequence[LabelledImage]) -> None:
    """Refuse unreadable images and labels that miss their image; mention doubled labels."""
    faults, doubled = [], []
    for image in images:
        try:
            height, width = image.read().shape[:2]
        except OvalisError as error:
            faults.append(str(error))
            continue
        params = image.ellipses.params
        places = image.places or [f"{image.name}, label {k + 1}" for k in range(len(params))]
        for row in np.flatnonzero(visible_parts(params, width, height)[1] < 0.02):
            faults.append(f"{places[row]}: the ellipse lies outside its image of {width}x{height}")
        for row in np.flatnonzero(params[:, 2] < 1):
            faults.append(
                f"{places[row]}: the ellipse is under 2 px across; are the numbers pixels?"
            )
        i, j, overlap = overlapping_pairs(params, params)
        doubled += [places[row] for row in np.unique(j[(i < j) & (overlap > 0.9)])]
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise OvalisError("\n".join(["Mend these labels first:", *faults[:_FAULTS_SHOWN], *more]))
    for place in doubled[:_FAULTS_SHOWN]:
        logging.getLogger("ovalis").warning("%s repeats an earlier label", place)
