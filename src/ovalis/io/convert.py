"""Writing a set in another tool's format."""

import logging
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.files import write_text
from ovalis.io.images import encode_image
from ovalis.io.labels.formats import writable_format
from ovalis.io.labels.labelled import LabelledImage
from ovalis.io.overwriting import ResultFile


def write_set(images: Sequence[LabelledImage], out: Path, to: str) -> Path:
    """Write a new set, images included.

    Args:
        images: as `read_set` gives them.
        out: a new or empty folder. With the suffix of the format's label file, only that file
            is written.
        to: the format's name, such as "csv", "coco" or "yolo".

    Returns:
        The path of the label file.
    """
    label_format = writable_format(to)
    assert label_format.write
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise OvalisError(f"{out} exists already and will not be overwritten")
    if any(image.split for image in images):
        logging.getLogger("ovalis").warning("The splits are written as one set")
    label_file = Path(next(iter(label_format.write([]))))
    if not out.is_dir():
        ResultFile(out, "labels", label_file.suffix).check_name()
    images = [_with_checked_size(image) for image in images]
    if out.suffix.lower() == label_file.suffix and not label_format.file_per_image:
        write_text(out, *label_format.write(images).values())
        return out

    # Other tools read only a file's first page, so each page becomes a file of its own.
    images = [
        replace(image, name=f"{image.name}.tif".replace("#", "-")) if image.page else image
        for image in images
    ]
    images = _all_inside(images)
    texts = label_format.write(images)
    for image in images:
        _copy_image(image, out / "images" / image.name)
    for name, text in texts.items():
        write_text(out / name, text)
    return out / label_file


def _all_inside(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """Other tools look only in `images/`, so a picture named `../NAME` gets a subfolder of it."""
    taken, home = {image.name.partition("/")[0].lower() for image in images}, "beside"
    while home in taken:
        home += "_"
    return [replace(image, name=re.sub(r"^\.\.(?=/)", home, image.name)) for image in images]


def _with_checked_size(image: LabelledImage) -> LabelledImage:
    height, width = image.read().shape[:2]
    return replace(image, size=(width, height))


def _copy_image(image: LabelledImage, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if image.page:
        copy.write_bytes(encode_image(image.read(), ".tif"))
    else:
        shutil.copyfile(image.path, copy)
