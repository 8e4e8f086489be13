"""The served folder's images. Nothing outside it is reached, by a path or by a link."""

import itertools
import re
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ovalis.arrays import Pixels
from ovalis.errors import OvalisError
from ovalis.io.files import replacing
from ovalis.io.folders import IMAGE_SUFFIXES, OVERLAY_SUFFIX, list_images, page_name
from ovalis.io.images import count_pages, decode_image, read_image
from ovalis.io.sets import image_folder

_LONGEST_STEM = 200  # bytes; file systems allow 255 with the number and the suffix


class NoSuchImageError(OvalisError):
    """The folder has no image of the name that was asked for."""


class Workspace:
    """Lists, reads and adds the images of one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @property
    def root(self) -> Path:
        """Where the images lie: the folder, or a labelled set's folder of images."""
        return image_folder(self.folder) if self.folder.is_dir() else self.folder

    def holds(self, path: Path) -> bool:
        """Whether a path lies inside the folder once links are followed."""
        return path.resolve().is_relative_to(self.folder)

    def names(self) -> list[str]:
        """Each image, or each page of one that has several."""
        root = self.root
        if not root.is_dir() or not self.holds(root):
            return []
        files = [name for name in list_images(root) if self.holds(root / name)]
        return [page_name(name, page) for name in files for page in count_pages(root / name)]

    def pixels(self, name: str) -> Pixels:
        """The image of a name from `names`. Raises `NoSuchImageError` for any other."""
        file, _, page = name.rpartition("#")
        for candidate, number in (
            (name, None),
            (file, int(page) if re.fullmatch(r"\d{1,6}", page) else 0),
        ):
            path = self.root / candidate
            hidden = any(part.startswith(".") for part in PurePosixPath(candidate).parts)
            try:
                if (
                    number != 0
                    and not hidden
                    and not Path(candidate).is_absolute()
                    and self.holds(path)
                    and path.is_file()
                ):
                    return _read(path, number, path.stat().st_mtime_ns)
            except (OSError, ValueError) as error:
                if isinstance(error, OvalisError):
                    raise OvalisError(str(error).replace(str(path), candidate)) from None
        raise NoSuchImageError(f"There is no image '{name}' in the folder")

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
        return page_name(path.name, count_pages(path)[0])


@lru_cache(maxsize=2)
def _read(path: Path, page: int | None, modified: int) -> Pixels:
    """`modified` is only part of the cache's key, so that a changed file is read again."""
    return read_image(path, page)
