"""The served folder's images. Nothing outside it is reached, by a path or by a link."""

import hashlib
import itertools
import os
import re
from contextlib import suppress
from functools import lru_cache
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import cast

from ovalis.arrays import Pixels
from ovalis.errors import OvalisError
from ovalis.io.files import replacing
from ovalis.io.folders import IMAGE_SUFFIXES, OVERLAY_SUFFIX, list_images, page_name
from ovalis.io.frames import Frame
from ovalis.io.images import count_pages, decode_image
from ovalis.io.sets import image_folder
from ovalis.limits import MAX_IMAGE_BYTES, open_limited

_LONGEST_STEM = 200  # bytes; file systems allow 255 with the number and the suffix
_PRIVATE_FOLDER = ".ovalis"


class NoSuchImageError(OvalisError):
    """The folder has no image of the name that was asked for."""


class Workspace:
    """Lists, reads and adds the images of one folder. They go by their paths from it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.id = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]

    @property
    def root(self) -> Path:
        """Where new images go, and where the names in `labels.csv` start from."""
        return image_folder(self.folder) if self.folder.is_dir() else self.folder

    def holds(self, path: Path) -> bool:
        """Whether a path lies inside the folder once links are followed."""
        return Path(os.path.realpath(path)).is_relative_to(self.folder)

    def own(self, name: str) -> Path:
        """The path of a file that the page keeps in the folder."""
        if not self.holds(path := self.folder / name):
            raise OvalisError(f"{name} is a link to somewhere outside the folder")
        return path

    def private(self, name: str) -> Path:
        """The path of a hidden file that only the server uses."""
        self.own(_PRIVATE_FOLDER).mkdir(exist_ok=True)
        return self.own(f"{_PRIVATE_FOLDER}/{name}")

    def link_to_outside(self) -> str | None:
        """A link through which labels could be read from elsewhere, if there is one."""
        for path in self.folder.rglob("*"):
            if path.suffix.lower() not in IMAGE_SUFFIXES and not self.holds(path):
                return path.relative_to(self.folder).as_posix()
        return None

    def frames(self) -> list[Frame]:
        """Each image, or each page of one that has several, as `ovalis detect` lists them."""
        folder = self.folder
        files = list_images(folder, unreadable_too=True) if folder.is_dir() else ()
        held = [file for file in files if self.holds(folder / file)]
        return [Frame(folder, file, page) for file in held for page in count_pages(folder / file)]

    def frame(self, name: str) -> Frame:
        """The frame of a name. Raises `NoSuchImageError` for one that `frames` would not give."""
        readings: list[tuple[str, int | None]] = [(name, None)]
        if paged := re.fullmatch(r"(.+)#([1-9]\d{0,5})", name, re.DOTALL):
            readings.append((paged[1], int(paged[2])))
        for file, page in readings:
            path = self.folder / file
            hidden = any(part.startswith(".") for part in PurePosixPath(file).parts)
            with suppress(OSError, ValueError):
                if not hidden and not Path(file).anchor and self.holds(path) and path.is_file():
                    return Frame(self.folder, file, page)
        raise NoSuchImageError(f"There is no image '{name}' in the folder")

    def pixels(self, name: str) -> Pixels:
        """The decoded image of a name."""
        frame = self.frame(name)
        try:
            return _read(frame, self.digest(name))
        except OvalisError as error:
            raise OvalisError(str(error).replace(frame.place, frame.file)) from None

    def digest(self, name: str) -> str:
        """What tells an image's file from another of the same name."""
        path = Path(self.frame(name).place)
        status = path.stat()
        return _digest(path, (status.st_ctime_ns, status.st_mtime_ns, status.st_size))

    def add(self, name: str, data: bytes) -> str:
        """Save a dropped image, under a new name if another has this one. Returns its first page's name."""
        decode_image(data, name, page=1)
        plain = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).lstrip(".")
        given = PurePosixPath(plain or "image")
        known = given.suffix.lower() in IMAGE_SUFFIXES and not plain.endswith(OVERLAY_SUFFIX)
        stem, suffix = (given.stem, given.suffix) if known else (given.name, ".png")
        stem = stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
        if not self.holds(root := self.root):
            raise OvalisError("The images folder is a link to somewhere else")
        for number in itertools.count(1):
            path = root / (f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}")
            if path.is_symlink():
                continue
            if not path.exists():
                with replacing(path) as scratch:
                    scratch.write_bytes(data)
            elif not (
                path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
            ):
                continue
            break
        return page_name(path.relative_to(self.folder).as_posix(), count_pages(path)[0])


@lru_cache(maxsize=2)
def _read(frame: Frame, digest: str) -> Pixels:
    """`digest` is only part of the cache's key, so that a changed file is read again."""
    return frame.read()


@lru_cache(maxsize=64)
def _digest(path: Path, stamp: object) -> str:
    with open_limited(path, MAX_IMAGE_BYTES) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()[:16]
