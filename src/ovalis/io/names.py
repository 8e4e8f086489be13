"""Finding the image that a label file means. Tools shorten, lengthen and clean its name."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ovalis.errors import OvalisError
from ovalis.io.folders import split_page, without_suffix
from ovalis.io.labels.labelled import Annotation

Parts = tuple[str, ...]
"""A path's folders and file, in lower case."""

_UPLOAD = re.compile(r"(?:^|.*/)[0-9a-f]{8}-(?P<file>[^/]*)|/data/upload/.*?(?P<plain>[^/]*)")
"""Label Studio keeps an upload in a folder of its own, and puts a hash before its name."""


class Match(NamedTuple):
    """An image of the set."""

    name: str
    page: int | None
    is_exact: bool = False
    """Whether the label file gave its whole path from the root, and no more."""


class NameIndex:
    """The images under a root, by the names that label files may give them."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._root, self._root_parts = root, _parts(os.path.abspath(root))  # noqa: PTH100
        self._names = set(names)
        self._by_ending: dict[Parts, list[str]] = defaultdict(list)
        self._by_parts: dict[Parts, list[str]] = defaultdict(list)
        self._by_cleaned_file: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            parts = _parts(name)
            self._by_parts[parts].append(name)
            self._by_cleaned_file[_cleaned(parts[-1])].append(name)
            for spelling in {parts, (*parts[:-1], without_suffix(parts[-1]))}:
                for start in range(len(parts)):
                    self._by_ending[spelling[start:]].append(name)

    def resolve_all(
        self, entries: Sequence[Annotation], whole_paths: bool = False
    ) -> list[Match | OvalisError]:
        """Each entry's image, or why it has none. Two different names never share an image.

        `whole_paths` is for a format that names images by their paths from the root. Once one
        name is found so, another that is not has lost its image, whatever namesakes it has.
        """
        first = {_key(entry): entry for entry in reversed(entries)}
        found = {key: self._resolve(entry) for key, entry in first.items()}
        matches = {key: match for key, match in found.items() if isinstance(match, Match)}
        any_exact = whole_paths and any(match.is_exact for match in matches.values())
        claims = defaultdict(list)
        for key, match in matches.items():
            claims[match.name, match.page].append(key)
        for key, match in matches.items():
            entry, claimants = first[key], claims[match.name, match.page]
            if match.is_exact or self._is_path_to(entry.image, match.name):
                continue
            if any(matches[other].is_exact for other in claimants) or (
                any_exact and not PureWindowsPath(entry.image).root
            ):
                found[key] = self._no_image(entry)
            elif len({_folded(other) for other in claimants}) > 1:
                names = " and ".join(f"'{posixpath.join(*other)}'" for other in claimants[:2])
                found[key] = OvalisError(
                    f"{self._no_image(entry)}: {names} cannot both be {match.name}"
                )
        return [found[_key(entry)] for entry in entries]

    def _resolve(self, entry: Annotation) -> Match | OvalisError:
        for given in filter(None, [entry.image, entry.other_name]):
            for name, page in dict.fromkeys([(given, None), split_page(given)]):
                candidates, is_exact = self._candidates(name, entry.folder)
                if len(candidates) == 1:
                    return Match(candidates[0], page, is_exact)
                if candidates:
                    choice = " or ".join(candidates[:3])
                    return OvalisError(f"{entry.where}: '{given}' could be {choice}")
        return self._no_image(entry)

    def _candidates(self, given: str, folder: str) -> tuple[list[str], bool]:
        """The images that fit a name best, and whether they fit it exactly."""
        for path in (posixpath.join(folder, given), given):
            if path in self._names:
                return [path], path != given or not folder
            if same := self._by_parts.get(_parts(path)):
                return same, path != given or not folder
            if longer := self._by_ending.get(_parts(path)):
                return longer, False
        parts = _parts(given)
        for start in range(1, len(parts)):
            if shorter := self._by_parts.get(parts[start:]):
                return shorter, False
        if upload := _UPLOAD.fullmatch(given):
            file = (upload["file"] or upload["plain"] or "").casefold()
            return self._by_ending.get((file,)) or self._by_cleaned_file.get(file, []), False
        return [], False

    def _is_path_to(self, given: str, name: str) -> bool:
        """Whether a name is the image's path from a folder above the root."""
        parts, own = _parts(given), _parts(name)
        return len(parts) > len(own) and (*self._root_parts, *own)[-len(parts) :] == parts

    def _no_image(self, entry: Annotation) -> OvalisError:
        name = posixpath.join(entry.folder, entry.image)
        return OvalisError(f"{entry.where}: there is no image '{name}' in {self._root}")


def _key(entry: Annotation) -> tuple[str, str]:
    return entry.folder, entry.image


def _folded(key: tuple[str, str]) -> Parts:
    return _parts(posixpath.join(*key))


def _parts(name: str) -> Parts:
    # macOS stores an accented letter as two characters.
    folded = unicodedata.normalize("NFC", name).casefold()
    plain = posixpath.normpath(folded.replace("\\", "/"))
    return tuple(part for part in plain.split("/") if part not in ("", ".."))


def _cleaned(file: str) -> str:
    """A file's name as Label Studio stores it."""
    return re.sub(r"[^-\w.]", "", file.strip().replace(" ", "_"))
