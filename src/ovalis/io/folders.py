"""Finding image files and giving each a name of its own."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import TypeVar

import cv2

from ovalis.errors import OvalisError

HEIF_SUFFIXES = (".heic", ".heif", ".hif")
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".pbm"),
    *(".gif", ".avif", ".jp2", *HEIF_SUFFIXES),
)
UNREAD_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".pef"),
    *(".jxl", ".exr", ".psd", ".tga", ".dcm", ".fits", ".czi", ".nd2"),
)
"""Pictures that Ovalis cannot decode. A run names them, so that none is missed in silence."""
OVERLAY_SUFFIX = ".overlay.jpg"

AnyPath = TypeVar("AnyPath", bound=PurePath)


def list_images(folder: Path, unreadable_too: bool = False) -> Iterator[str]:
    """Names relative to the folder, in a stable order, leaving out hidden files and overlays.

    `unreadable_too` adds links that lead nowhere, and pictures in formats that are not read
    unless a readable one of the same stem lies beside them.
    """
    for parent, files in _walk(folder):
        prefix = "".join(part + "/" for part in parent.relative_to(folder).parts)
        named = {name for name in files if name.lower().endswith(IMAGE_SUFFIXES)}
        stems = set(map(without_suffix, named)) if unreadable_too else set()
        for name in sorted(files):
            if name.startswith(".") or name.endswith(OVERLAY_SUFFIX):
                continue
            if name in named:
                is_listed = True
            elif name.lower().endswith(UNREAD_SUFFIXES):
                is_listed = unreadable_too and without_suffix(name) not in stems
            else:
                path = parent / name
                is_listed = _opens_as_image(path) or (unreadable_too and not path.exists())
            if is_listed:
                yield prefix + name


def find_images(paths: Sequence[str | os.PathLike[str]]) -> tuple[Path, list[str]]:
    """The folder that holds all these files and folders, and each image's name relative to it.

    An image on another drive than the first path's is named by its whole path.
    """
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    if not any(map(Path.exists, given)):
        raise OvalisError(f"There is no such file or folder: {', '.join(map(str, paths))}")
    root = common_folder([path if path.is_dir() else path.parent for path in given])
    names: dict[str, None] = {}
    for path in given:
        own = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
        if path.is_dir():
            prefix = "" if path == root else own.removesuffix("/") + "/"
            names.update((prefix + name, None) for name in list_images(path, unreadable_too=True))
        else:
            names[own] = None
    if not names:
        raise OvalisError(f"There are no images in {', '.join(map(str, paths))}")
    return root, list(names)


def common_folder(folders: Sequence[AnyPath]) -> AnyPath:
    """The deepest folder that holds all of these that are on the first one's drive."""
    common = folders[0]
    for folder in folders:
        while folder.is_relative_to(common.anchor) and not folder.is_relative_to(common):
            common = common.parent
    return common


def below(folder: AnyPath, name: str) -> AnyPath:
    """A name's place under a folder. The drive of a whole path becomes a subfolder."""
    path = type(folder)(name)
    drive = path.drive.replace(":", "").strip("\\")
    return folder / drive / path.relative_to(path.anchor)


def child(folder: Path, name: str) -> Path | None:
    """The folder's entry with this lower-case name, in any letter case."""
    return next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == name), None)


def without_suffix(name: str) -> str:
    """An image's name without its suffix, as label files that are named after it have it."""
    return name.rpartition(".")[0] or name


def page_name(name: str, page: int | None) -> str:
    """FILE#PAGE for one of several pages, or else the file's name."""
    return f"{name}#{page}" if page else name


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files. Links are followed, but no folder is entered twice."""

    def refuse(error: OSError) -> None:
        raise OvalisError(f"Cannot read {error.filename}: {error.strerror}")

    top = folder.resolve()
    entered = {top, *top.parents}  # a link upward would bring in what was not asked for

    def is_new(path: Path) -> bool:
        real = path.resolve()
        if path.is_symlink() and real.is_relative_to(top):
            own_parts = real.relative_to(top).parts
            if not any(part.startswith(".") for part in own_parts):
                return False  # it is listed under its own name
        if real in entered:
            return False
        entered.add(real)
        return True

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [name for name in visible if is_new(Path(parent, name))]
        yield Path(parent), files


def _opens_as_image(path: Path) -> bool:
    # OpenCV takes only paths that are valid Unicode.
    return path.is_file() and str(path).isprintable() and cv2.haveImageReader(str(path))
