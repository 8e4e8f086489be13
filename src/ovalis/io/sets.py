"""A set: a folder of images with their labels, in any format."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ovalis.arrays import Pixels
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.io.folders import list_images, page_name
from ovalis.io.images import count_pages, read_image
from ovalis.io.labels import masks, yolo
from ovalis.io.labels.documents import SUFFIXES, Document, read_document
from ovalis.io.labels.regions import Annotation

LABELS_FILE = "labels.csv"
_UPLOAD_PREFIX = re.compile(
    r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)"
)  # Label Studio renames what is uploaded


@dataclass(frozen=True)
class LabelledImage:
    """One image of a set. `ellipses` always has a boolean `ignore` column."""

    name: str
    path: Path
    ellipses: Ellipses
    page: int | None = None
    size: tuple[int, int] | None = None
    """The width and height that the labels were drawn on, where the format says."""
    places: tuple[str, ...] = ()
    """Where each row stands in the label file."""

    def read(self) -> Pixels:
        pixels = read_image(self.path, self.page)
        height, width = pixels.shape[:2]
        if self.size and all(self.size) and tuple(self.size) != (width, height):
            drawn_on = "x".join(map(str, self.size))
            raise OvalisError(
                f"{self.path} is {width}x{height} upright, but was labelled at {drawn_on}"
            )
        return pixels


def read_set(
    path: str | os.PathLike[str], images: str | os.PathLike[str] | None = None
) -> list[LabelledImage]:
    """The labelled images of a folder or a label file, in name order.

    The image files are looked for in `images`, or else in `images/` beside the labels, or else in
    the labels' own folder.
    """
    path = Path(path)
    if not path.exists():
        raise OvalisError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    root = Path(images) if images else image_folder(folder)
    names = [name for name in list_images(root) if not name.lower().startswith("masks/")]
    document = _find_labels(folder, root, names) if path.is_dir() else read_document(path)
    if document is None:
        raise OvalisError(
            f"{path} holds no labels. Expected {LABELS_FILE} with the columns image, cx, cy, a, b "
            "and theta, or labels from VIA, CVAT, Label Studio, LabelMe, COCO, YOLO or masks."
        )
    index, found = NameIndex(names, root), dict[tuple[str, int], LabelledImage]()
    for entry in document.images:
        name, page = index.resolve(entry)
        image = LabelledImage(
            page_name(name, page),
            root / name,
            entry.ellipses(),
            page,
            entry.size,
            tuple(entry.places),
        )
        if earlier := found.get((name, page or 0)):
            ellipses = Ellipses.concatenate([earlier.ellipses, image.ellipses])
            image = replace(image, ellipses=ellipses, places=earlier.places + image.places)
        found[name, page or 0] = image
    if not document.names_every_image:
        _add_negatives(found, names, root)
    if not found:
        raise OvalisError(
            f"{path} has no labelled image"
            + (" marked as reviewed" if document.format == "csv" else "")
        )
    return [found[key] for key in sorted(found)]


def image_folder(folder: Path) -> Path:
    return child(folder, "images") or folder


def child(folder: Path, name: str) -> Path | None:
    """The entry of this name in any letter case."""
    return next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == name), None)


class NameIndex:
    """Finds the image that a label file means, which tools name with their own folders in front."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._root = root
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_file[name.rpartition("/")[2].casefold()].append(name)

    def resolve(self, entry: Annotation) -> tuple[str, int | None]:
        """The image's name under the root, and its page."""
        given = entry.image.replace("\\", "/")
        stem, _, page = given.rpartition("#")
        forms = [(given, None), (_UPLOAD_PREFIX.sub("", given), None)]
        for form, number in forms + ([(stem, int(page))] if page.isdecimal() else []):
            options = self._by_file.get(form.rpartition("/")[2].casefold(), [])
            if form in options:
                return form, number
            if len(options) > 1:
                tails = [
                    name
                    for name in options
                    if f"/{form}".casefold().endswith(f"/{name}".casefold())
                ]
                longest = [name for name in tails if len(name) == max(map(len, tails))]
                if len(longest) != 1:
                    raise OvalisError(
                        f"{entry.where}: '{given}' could be {' or '.join(options[:3])}"
                    )
                options = longest
            if options:
                return options[0], number
        raise OvalisError(f"{entry.where}: there is no image '{entry.image}' in {self._root}")


def _add_negatives(
    found: dict[tuple[str, int], LabelledImage], names: list[str], root: Path
) -> None:
    nothing = Annotation("", "").ellipses()
    for name in names:
        for page in count_pages(root / name):
            found.setdefault(
                (name, page or 0), LabelledImage(page_name(name, page), root / name, nothing, page)
            )


def _find_labels(folder: Path, root: Path, names: list[str]) -> Document | None:
    if own := child(folder, LABELS_FILE):
        return read_document(own)
    homes = {folder, root, child(folder, "annotations"), child(folder, "labels")}
    homes |= {(root / name).parent for name in names}
    files = sorted(file for home in homes if home and home.is_dir() for file in home.iterdir())
    documents = {
        file: document
        for file in files
        if file.suffix.lower() in SUFFIXES
        and not file.name.startswith(".")
        and (document := read_document(file))
    }
    if documents and all(document.format == "labelme" for document in documents.values()):
        return Document([document.images[0] for document in documents.values()], "labelme")
    if len(documents) > 1:
        choice = ", ".join(file.name for file in list(documents)[:5])
        raise OvalisError(f"{folder} holds several label files ({choice}). Name the one to use.")
    return (
        next(iter(documents.values()), None)
        or _read_masks(folder, names)
        or _read_yolo(folder, root, names)
    )


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _read_masks(folder: Path, names: list[str]) -> Document | None:
    if not (home := child(folder, "masks")):
        return None
    by_stem = {_stem(name): name for name in names}
    images = [
        masks.read(
            home / mask,
            by_stem.get(_stem(mask)) or by_stem.get(_stem(mask).removesuffix("_mask"), mask),
        )
        for mask in list_images(home)
    ]
    return Document(images, "masks")


def _read_yolo(folder: Path, root: Path, names: list[str]) -> Document | None:
    home = child(folder, "labels") or root
    files = {name: file for name in names if (file := home / f"{_stem(name)}.txt").is_file()}
    if not files:
        return None
    classes, images = yolo.read_classes(folder), []
    for name, file in files.items():
        height, width = read_image(root / name).shape[:2]
        images.append(yolo.read(file, name, (width, height), classes))
    return Document(images, "yolo", names_every_image=False)
