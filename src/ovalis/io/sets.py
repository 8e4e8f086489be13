"""A set: a folder of images with their labels, in any format."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.io.folders import child, list_images, page_name
from ovalis.io.images import count_pages
from ovalis.io.labels import native
from ovalis.io.labels.format import LABEL_SUFFIXES, Format, Source, reading
from ovalis.io.labels.formats import recognise
from ovalis.io.labels.labelled import Annotation, LabelledImage

__all__ = ["LABELS_FILE", "LabelledImage", "NameIndex", "image_folder", "read_set"]

LABELS_FILE = "labels.csv"
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")
"""What Label Studio puts before the name of an uploaded file."""


def read_set(
    path: str | os.PathLike[str], images: str | os.PathLike[str] | None = None
) -> list[LabelledImage]:
    """Read labels in any known format and find their images.

    Args:
        path: a set's folder, or one label file.
        images: the folder of the image files. By default `images/` beside the labels, or else
            the labels' own folder.

    Returns:
        The labelled images in name order. Their `ellipses` are in pixels and radians, and no
        image is decoded until its `read()` is called, unless the format needs its size.

    Example:
        >>> import tempfile, numpy as np
        >>> from ovalis.io.images import write_image
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_image(f"{folder}/a.png", np.zeros((40, 60), np.uint8))
        ...     _ = Path(folder, "labels.csv").write_text("image,cx,cy,a,b,theta\\na.png,30,20,8,8,0")
        ...     (image,) = read_set(folder)
        >>> image.name, image.ellipses.diameter
        ('a.png', array([16.]))
    """
    path = Path(path)
    if not path.exists():
        raise OvalisError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    root = Path(images) if images else image_folder(folder)
    names = [name for name in list_images(root) if not name.lower().startswith("masks/")]
    collector = _Collector(Source(path, root, names))
    if path.is_dir():
        collector.read_folder()
    else:
        collector.read(path)
    if not collector.formats:
        raise OvalisError(
            f"{path} holds no labels. Expected {LABELS_FILE} with the columns image, cx, cy, a, b "
            "and theta, or labels from VIA, CVAT, Label Studio, LabelMe, COCO, YOLO or masks."
        )
    found = collector.images()
    if not found:
        hint = " marked as reviewed" if native.CSV_FORMAT in collector.formats.values() else ""
        raise OvalisError(f"{path} has no labelled image{hint}")
    return found


def image_folder(folder: Path) -> Path:
    """Where a set keeps its images: in `images/` if there is one, or else in its own folder."""
    return child(folder, "images") or folder


class NameIndex:
    """Finds the image that a label file means, which tools name with their own folders in front."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._root = root
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_file[_file_key(name)].append(name)

    def resolve(self, entry: Annotation) -> tuple[str, int | None]:
        """The image's name under the root, and its page."""
        given = entry.image.replace("\\", "/")
        readings: list[tuple[str, int | None]] = [
            (given, None),
            (_UPLOAD_PREFIX.sub("", given), None),
        ]
        file, _, suffix = given.rpartition("#")
        if suffix.isdecimal():
            readings.append((file, int(suffix)))
        for name, page in readings:
            namesakes = self._by_file.get(_file_key(name), [])
            if not namesakes:
                continue
            if match := _best_match(name, namesakes):
                return match, page
            raise OvalisError(f"{entry.where}: '{given}' could be {' or '.join(namesakes[:3])}")
        raise OvalisError(f"{entry.where}: there is no image '{entry.image}' in {self._root}")


def _file_key(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _best_match(given: str, namesakes: list[str]) -> str | None:
    """Of images with one file name, the one whose path is the longest ending of `given`."""
    if given in namesakes:
        return given
    if len(namesakes) == 1:
        return namesakes[0]
    endings = [name for name in namesakes if f"/{given}".casefold().endswith(f"/{name}".casefold())]
    longest = [name for name in endings if len(name) == max(map(len, endings))]
    return longest[0] if len(longest) == 1 else None


@dataclass
class _Collector:
    """Reads a set's label files and joins what they say to its images."""

    source: Source
    formats: dict[Path, Format] = field(default_factory=dict)
    """Of each file or folder that held labels."""
    annotations: list[Annotation] = field(default_factory=list)
    omits_empty_images: bool = False

    def read(self, path: Path) -> None:
        """Read a file or folder, if it holds labels."""
        source = replace(self.source, path=path)
        if label_format := recognise(source):
            with reading(path):
                self.annotations += label_format.read(source)
            self.formats[path] = label_format
            self.omits_empty_images = label_format.omits_empty_images(source)

    def read_folder(self) -> None:
        """Read `labels.csv`, or else any other label files, or else a format that is a folder."""
        folder = self.source.path
        if own := child(folder, LABELS_FILE):
            self.read(own)
            return
        for file in self._possible_label_files():
            self.read(file)
        if not self.formats:
            self.read(folder)
        kinds = set(self.formats.values())
        one_for_each_image = len(kinds) == 1 and kinds.pop().file_per_image
        if len(self.formats) > 1 and not one_for_each_image:
            choice = ", ".join(file.name for file in list(self.formats)[:5])
            raise OvalisError(
                f"{folder} holds several label files ({choice}). Name the one to use."
            )

    def images(self) -> list[LabelledImage]:
        """The labelled images, by name and page."""
        root = self.source.image_root
        index = NameIndex(self.source.image_names, root)
        by_image: dict[tuple[str, int | None], list[Annotation]] = defaultdict(list)
        for entry in self.annotations:
            by_image[index.resolve(entry)].append(entry)
        if self.omits_empty_images:
            for name in self.source.image_names:
                for page in count_pages(root / name):
                    by_image.setdefault((name, page), [Annotation(name, "")])
        in_order = sorted(by_image, key=lambda image: (image[0], image[1] or 0))
        return [_joined(root, name, page, by_image[name, page]) for name, page in in_order]

    def _possible_label_files(self) -> list[Path]:
        folder, root = self.source.path, self.source.image_root
        homes = {folder, root, child(folder, "annotations"), child(folder, "labels")}
        homes |= {(root / name).parent for name in self.source.image_names}
        files = (file for home in homes if home and home.is_dir() for file in home.iterdir())
        return sorted(
            file
            for file in files
            if file.suffix.lower() in LABEL_SUFFIXES and not file.name.startswith(".")
        )


def _joined(root: Path, name: str, page: int | None, entries: list[Annotation]) -> LabelledImage:
    ellipses = Ellipses.concatenate(entry.ellipses() for entry in entries)
    places = tuple(place for entry in entries for place in entry.places)
    size = entries[-1].size
    return LabelledImage(page_name(name, page), root / name, ellipses, page, size, places)
