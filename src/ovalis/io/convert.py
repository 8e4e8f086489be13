"""Writing a set in another tool's format."""

import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.io.files import write_text
from ovalis.io.images import encode_image
from ovalis.io.labels import coco, cvat, label_studio, native, via, yolo
from ovalis.io.labels.regions import Labelled
from ovalis.io.sets import LabelledImage

WRITERS: dict[str, Callable[[Sequence[Labelled]], dict[str, str]]] = {
    "csv": native.write,
    "via": via.write,
    "cvat": cvat.write,
    "labelstudio": label_studio.write,
    "coco": coco.write,
    "yolo": yolo.write,
}


def write_set(images: Sequence[LabelledImage], out: Path, to: str) -> Path:
    """Write a new set, images included, and return its label file.

    If `out` has the suffix of the format's label file, only that file is written.
    """
    if (writer := WRITERS.get(to.lower())) is None:
        raise OvalisError(f"There is no format '{to}'. Choose one of {', '.join(WRITERS)}.")
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise OvalisError(f"{out} exists already and will not be overwritten")
    alone = writer is not yolo.write and out.suffix.lower() == Path(next(iter(writer([])))).suffix
    entries = []
    for image in images:
        height, width = image.read().shape[:2]
        name = f"{image.name}.tif".replace("#", "-") if image.page and not alone else image.name
        entries.append(Labelled(name, width, height, image.path.stat().st_size, image.ellipses))
    files = writer(entries)
    if writer is yolo.write and (
        lost := sum(image.ellipses.columns["ignore"].sum() for image in images)
    ):
        logging.getLogger("ovalis").warning("YOLO has no `ignore`: %d such rows are left out", lost)
    if alone:
        write_text(out, *files.values())
        return out
    for image, entry in zip(images, entries, strict=True):
        (copy := out / "images" / entry.name).parent.mkdir(parents=True, exist_ok=True)
        if image.page:  # other tools read only a file's first page
            copy.write_bytes(encode_image(image.read(), ".tif"))
        else:
            shutil.copyfile(image.path, copy)
    for name, text in files.items():
        write_text(out / name, text)
    return out / next(iter(files))
