"""Finding image files and giving each a name of its own."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2

from ovalis.errors import OvalisError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm")
OVERLAY_SUFFIX = ".overlay.jpg"


def list_images(folder: Path) -> Iterator[str]:
    """Names relative to the folder, in a stable order, leaving out hidden files and overlays."""

    def refuse(error: OSError) -> None:
        raise OvalisError(f"Cannot read {error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        prefix = "".join(part + "/" for part in Path(parent).relative_to(folder).parts)
        for name in sorted(files):
            if name.startswith(".") or name.endswith(OVERLAY_SUFFIX):
                continue
            if name.lower().endswith(IMAGE_SUFFIXES) or _opens_as_image(Path(parent, name)):
                yield prefix + name


def find_images(paths: Sequence[str | os.PathLike[str]]) -> tuple[Path, list[str]]:
    """The folder that holds all these files and folders, and each image's name relative to it."""
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    if not any(map(Path.exists, given)):
        raise OvalisError(f"There is no such file or folder: {', '.join(map(str, paths))}")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    names: dict[str, None] = {}
    for path in given:
        own = path.relative_to(root).as_posix()
        if path.is_dir():
            prefix = "" if path == root else own + "/"
            names.update((prefix + name, None) for name in list_images(path))
        else:
            names[own] = None
    if not names:
        raise OvalisError(f"There are no images in {', '.join(map(str, paths))}")
    return root, list(names)


def child(folder: Path, name: str) -> Path | None:
    """The folder's entry with this lower-case name, in any letter case."""
    return next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == name), None)


def without_suffix(name: str) -> str:
    """An image's name without its suffix, as label files that are named after it have it."""
    return name.rpartition(".")[0] or name


def page_name(name: str, page: int | None) -> str:
    """FILE#PAGE for one of several pages, or else the file's name."""
    return f"{name}#{page}" if page else name


def _opens_as_image(path: Path) -> bool:
    # OpenCV takes only paths that are valid Unicode.
    return path.is_file() and str(path).isprintable() and cv2.haveImageReader(str(path))
