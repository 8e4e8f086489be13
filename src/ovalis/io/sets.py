"""A set: a folder of images with their labels, in any format."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.io.folders import child, list_images, page_name, split_page
from ovalis.io.images import count_pages
from ovalis.io.labels import native
from ovalis.io.labels.format import LABEL_SUFFIXES, Format, Source, reading
from ovalis.io.labels.formats import recognise
from ovalis.io.labels.labelled import Annotation, LabelledImage
from ovalis.io.labels.yolo_settings import YAML_SUFFIXES, YoloSettings
from ovalis.io.names import Match, NameIndex
from ovalis.io.splits import split_named

__all__ = ["LABELS_FILE", "LabelledImage", "image_folder", "read_set"]

LABELS_FILE = "labels.csv"
_IMAGE_FOLDERS = ("images", "jpegimages")
_BESIDE = "../"
"""Begins the name of a picture that lies in the set's folder, but outside its `images/`."""
_LABEL_FOLDERS = ("annotations", "labels")
_COCO_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_", "labels_")
"""Files that lie beside COCO's `instances_*.json` and describe the same images."""


class NoLabelsError(OvalisError):
    """There is no label file, or none names an image."""


def read_set(
    path: str | os.PathLike[str], images: str | os.PathLike[str] | None = None
) -> list[LabelledImage]:
    """Read labels in any known format and find their images.

    Args:
        path: a set's folder or zip file, or one label file. The root of an export with splits,
            or its `data.yaml`, gives them all, and each image has its `split`.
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
    if path.is_file() and path.suffix.lower() == ".zip":
        from ovalis.io.archives import unpacked

        return read_set(unpacked(path), images)
    return _read(path, images, results_too=True)


def read_labels_only(folder: Path) -> list[LabelledImage]:
    """As `read_set`, passing over any results of `ovalis detect` that lie in the folder."""
    return _read(folder, None, results_too=False)


def _read(
    path: Path, images: str | os.PathLike[str] | None, results_too: bool
) -> list[LabelledImage]:
    parts = _split_folders(path) if path.is_dir() and not images else []
    collectors = [_collect(part, images, results_too) for part in parts or [path]]
    formats = [kind for collector in collectors for kind in collector.formats.values()]
    if not formats:
        raise NoLabelsError(
            f"{path} holds no labels. Expected {LABELS_FILE} with the columns image, cx, cy, a, b "
            "and theta, or labels from VIA, CVAT, Label Studio, LabelMe, COCO, Pascal VOC, YOLO "
            "or masks."
        )
    found = []
    for collector in collectors:
        own, part = collector.images(), collector.source.path.name
        split = split_named(part)
        found += [replace(i, name=f"{part}/{i.name}", split=split) for i in own] if parts else own
    if len({image.split for image in found}) == 1:
        found = [replace(image, split=None) for image in found]
    if not found:
        hint = " marked as reviewed" if native.CSV_FORMAT in formats else ""
        raise NoLabelsError(f"{path} has no labelled image{hint}")
    return found


def image_folder(folder: Path) -> Path:
    """Where a set keeps its images: in `images/` if there is one, or else in its own folder."""
    return next(filter(None, (child(folder, name) for name in _IMAGE_FOLDERS)), folder)


def set_images(root: Path) -> list[str]:
    """The names of the images in a set's `image_folder`, which its masks are not."""
    return [name for name in list_images(root) if not name.lower().startswith("masks/")]


def match_paths(
    entries: Sequence[Annotation], names: Sequence[str], root: Path
) -> list[Match | OvalisError]:
    """Each entry's image, for labels that give whole paths. They may name any picture of the set.

    `names` are the `set_images` of `root`. A picture beside `images/` is `../NAME`.
    """
    given = {entry.image for entry in entries}
    files = (given | {split_page(name)[0] for name in given}) - set(names)
    others = [file for file in files if file.lower().startswith("masks/") and ".." not in file]
    if has_own_folder := root.name.lower() in _IMAGE_FOLDERS:
        for file in {file.removeprefix(_BESIDE) for file in files}:
            parts = Path(file).parts
            if parts and parts[0] != root.name and ".." not in parts and not Path(file).anchor:
                others.append(_BESIDE + file)
    present = [name for name in others if os.path.isfile(image_path(root, name))]  # noqa: PTH113
    matches = NameIndex([*names, *present], root).resolve_all(entries, whole_paths=True)
    for place, (entry, match) in enumerate(zip(entries, matches, strict=True)):
        namesake = isinstance(match, Match) and _BESIDE + page_name(match.name, match.page)
        if has_own_folder and entry.image == namesake:
            matches[place] = OvalisError(f"{entry.where}: there is no image '{entry.image}'")
    return matches


def image_path(root: Path, name: str) -> Path:
    """The file of an image's name, also where `root` is a link."""
    return root.parent / name.removeprefix(_BESIDE) if name.startswith(_BESIDE) else root / name


def _split_folders(folder: Path) -> list[Path]:
    """The subfolders, if each is a split with labels of its own and the folder has none."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    splits = [entry for entry in entries if entry.is_dir() and split_named(entry.name)]
    for entry in set(entries) - set(splits) if splits else ():
        if entry.is_dir():
            if entry.name.lower() in _LABEL_FOLDERS or any(list_images(entry)):
                return []
        elif entry.suffix.lower() in YAML_SUFFIXES or (
            entry.suffix.lower() in LABEL_SUFFIXES and recognise(Source(entry, folder))
        ):
            return []
    return splits


def _collect(path: Path, images: str | os.PathLike[str] | None, results_too: bool) -> "_Collector":
    root = Path(images) if images else image_folder(_set_folder(path))
    collector = _Collector(Source(path, root, set_images(root)), results_too)
    if path.is_dir():
        collector.read_folder()
    else:
        collector.read(path)
    return collector


def _set_folder(path: Path) -> Path:
    if path.is_dir():
        return path
    if path.suffix.lower() in YAML_SUFFIXES:
        return YoloSettings.of(path).folder
    home = path.absolute().parent
    is_apart = home.name.lower() in _LABEL_FOLDERS and not any(list_images(home))
    return home.parent if is_apart else path.parent


def _subset(file: Path) -> str:
    """The subset that a label file is named for, as in `instances_default.json` or `val.json`."""
    if file.stem.startswith("instances_"):
        return file.stem.removeprefix("instances_")
    return next(filter(split_named, re.split(r"[-_. ]", file.stem)), "")


@dataclass
class _Collector:
    """Reads a set's label files and joins what they say to its images."""

    source: Source
    results_too: bool
    formats: dict[Path, Format] = field(default_factory=dict)
    """Of each file or folder that held labels."""
    annotations: list[Annotation] = field(default_factory=list)
    omits_empty_images: bool = False

    def read(self, path: Path) -> None:
        """Read a file or folder, if it holds labels."""
        source = replace(self.source, path=path)
        label_format = recognise(source)
        if label_format and (self.results_too or not native.is_result(source)):
            with reading(path):
                entries = label_format.read(source)
            folder = self._image_subfolder(path, label_format)
            for entry in entries:
                entry.folder = entry.folder or folder
                entry.split = entry.split or split_named(entry.folder.partition("/")[0])
            self.annotations += entries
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
        if len(self.formats) > 1 and not self._files_are_one_set():
            choice = ", ".join(file.name for file in list(self.formats)[:5])
            raise OvalisError(
                f"{folder} holds several label files ({choice}). Name the one to use."
            )

    def images(self) -> list[LabelledImage]:
        """The labelled images, by name and page."""
        root = self.source.image_root
        if any(kind.whole_paths for kind in self.formats.values()):
            matches = match_paths(self.annotations, self.source.image_names, root)
        else:
            matches = NameIndex(self.source.image_names, root).resolve_all(self.annotations)
        by_image: dict[tuple[str, int | None], list[Annotation]] = defaultdict(list)
        for entry, match in zip(self.annotations, matches, strict=True):
            if isinstance(match, OvalisError):
                raise match
            by_image[match.name, match.page].append(entry)
        if self.omits_empty_images:
            for name in self.source.image_names:
                for page in count_pages(root / name):
                    by_image.setdefault((name, page), [Annotation(name, "")])
        in_order = sorted(by_image, key=lambda image: (image[0], image[1] or 0))
        return [_joined(root, name, page, by_image[name, page]) for name, page in in_order]

    def _files_are_one_set(self) -> bool:
        """Whether there is a file for each image, or one for each subset."""
        kind, *others = set(self.formats.values())
        subsets = {_subset(file) for file in self.formats} - {""}
        by_subset = len(subsets) == len(self.formats) and not self.omits_empty_images
        return not others and (kind.file_per_image or by_subset)

    def _image_subfolder(self, file: Path, label_format: Format) -> str:
        """Where a label file's name or place suggests that its images lie."""
        if not label_format.file_per_image:
            return "" if label_format.whole_paths and file == self.source.path else _subset(file)
        for home in (*self._label_folders, self.source.image_root):
            if file.parent.is_relative_to(home):
                return "/".join(file.parent.relative_to(home).parts)
        return ""

    @cached_property
    def _label_folders(self) -> list[Path]:
        folder = self.source.path
        homes = [child(folder, name) for name in _LABEL_FOLDERS] if folder.is_dir() else []
        return [home for home in homes if home and home.is_dir()]

    def _possible_label_files(self) -> list[Path]:
        folder, root = self.source.path, self.source.image_root
        subfolders = {name.rpartition("/")[0] for name in self.source.image_names} | {""}
        homes = {folder} | {top / sub for top in (root, *self._label_folders) for sub in subfolders}
        files = [
            file
            for home in filter(Path.is_dir, homes)
            for file in home.iterdir()
            if file.suffix.lower() in LABEL_SUFFIXES and not file.name.startswith(".")
        ]
        other_tasks = _COCO_TASKS if any(f.name.startswith("instances_") for f in files) else ()
        return sorted(file for file in files if not file.name.startswith(other_tasks))


def _joined(root: Path, name: str, page: int | None, entries: list[Annotation]) -> LabelledImage:
    ellipses = Ellipses.concatenate(entry.ellipses() for entry in entries)
    places = tuple(place for entry in entries for place in entry.places)
    size, split = entries[-1].size, entries[0].split
    path = image_path(root, name)
    return LabelledImage(page_name(name, page), path, ellipses, page, size, places, split)
