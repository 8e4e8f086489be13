"""Finding image files and giving each a name of its own."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NoReturn, TypeVar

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
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".ogv", ".3gp"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mjpg", ".mjpeg", ".h264", ".h265", ".y4m"),
)
LIVE_PHOTO_SUFFIX = ".mov"
"""A phone saves a short film beside each picture, under the same stem."""
OVERLAY_SUFFIX = ".overlay.jpg"
_TELLING_BYTES = 1024

AnyPath = TypeVar("AnyPath", bound=PurePath)


def _refuse(error: OSError) -> NoReturn:
    raise OvalisError(f"Cannot read {error.filename}: {error.strerror}")


def list_images(
    folder: Path,
    unreadable_too: bool = False,
    videos_too: bool = False,
    on_error: Callable[[OSError], None] = _refuse,
) -> Iterator[str]:
    """Names relative to the folder, in a stable order, leaving out hidden files and overlays.

    `unreadable_too` adds links that lead nowhere, and pictures in formats that are not read
    unless a readable one of the same stem lies beside them. `on_error` is called for a folder
    that cannot be listed.
    """
    for parent, files in _walk(folder, on_error):
        prefix = "".join(part + "/" for part in parent.relative_to(folder).parts)
        files.sort()
        twins = _stems_with_a_picture(files)
        for name in files:
            lower = name.lower()
            if name.startswith(".") or name.endswith(OVERLAY_SUFFIX):
                continue
            if lower.endswith(IMAGE_SUFFIXES):
                is_listed = True
            elif lower.endswith(UNREAD_SUFFIXES):
                is_listed = unreadable_too and without_suffix(name) not in twins
            elif is_video(name):
                is_live_photo = lower.endswith(LIVE_PHOTO_SUFFIX) and without_suffix(name) in twins
                is_listed = videos_too and not is_live_photo and not _is_program_text(parent / name)
            else:
                path = parent / name
                is_listed = _opens_as_image(path) or (unreadable_too and not path.exists())
            if is_listed:
                yield prefix + name


def find_images(paths: Sequence[str | os.PathLike[str]]) -> tuple[Path, list[str]]:
    """The folder that holds all these files and folders, and each image's or video's name in it.

    A file on another drive than the first path's is named by its whole path.
    """
    given = absolute_paths(paths)
    if not any(map(Path.exists, given)):
        raise OvalisError(f"There is no such file or folder: {', '.join(map(str, paths))}")
    root = common_folder([path if path.is_dir() else path.parent for path in given])
    names: list[str] = []
    for path in given:
        if path.is_dir():
            prefix = folder_prefix(root, path)
            listed = list_images(path, unreadable_too=True, videos_too=True)
            names.extend(prefix + name for name in listed)
        else:
            names.append(name_below(root, path))
    if not names:
        raise OvalisError(f"There are no images in {', '.join(map(str, paths))}")
    return root, list(dict.fromkeys(names)) if len(given) > 1 else names


def absolute_paths(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Links keep their names."""
    return [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100


def name_below(root: Path, path: Path) -> str:
    """A file's name in results: its path from `root`, or on another drive its whole path."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def folder_prefix(root: Path, folder: Path) -> str:
    """What the names of a folder's files begin with."""
    return "" if folder == root else name_below(root, folder).removesuffix("/") + "/"


def is_video(name: str) -> bool:
    """Whether a file's name is that of a video."""
    return name.lower().endswith(VIDEO_SUFFIXES)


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


def split_page(name: str) -> tuple[str, int | None]:
    """The file and the page that `page_name` would give this name for."""
    file, mark, page = name.rpartition("#")
    return (file, int(page)) if mark and page.isdecimal() else (name, None)


def _stems_with_a_picture(files: Sequence[str]) -> set[str]:
    """Of the raw files and Live Photos, the stems that a readable picture has too."""
    lesser = (*UNREAD_SUFFIXES, LIVE_PHOTO_SUFFIX)
    stems = {without_suffix(name) for name in files if name.lower().endswith(lesser)}
    pictures = (name for name in files if name.lower().endswith(IMAGE_SUFFIXES))
    return stems.intersection(map(without_suffix, pictures)) if stems else stems


def _is_program_text(path: Path) -> bool:
    """TypeScript has the suffixes of MPEG transport streams, which always hold a zero byte early."""
    if path.suffix.lower() not in (".ts", ".mts") or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return b"\0" not in file.read(_TELLING_BYTES)
    return False


def _walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files. Links are followed, but no folder is entered twice."""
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

    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [name for name in visible if is_new(Path(parent, name))]
        yield Path(parent), files


def _opens_as_image(path: Path) -> bool:
    # OpenCV takes only paths that are valid Unicode.
    return path.is_file() and str(path).isprintable() and cv2.haveImageReader(str(path))
