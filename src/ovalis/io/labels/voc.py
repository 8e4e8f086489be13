"""Pascal VOC: one XML file for each image."""

import math
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from ovalis.io.files import read_text
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, Shape, Split
from ovalis.io.splits import split_named
from ovalis.limits import MAX_LABEL_BYTES


def recognise(source: Source) -> bool:
    """Whether this is a VOC file."""
    return source.xml is not None and source.xml.tag == "annotation"


def read(source: Source) -> list[Annotation]:
    """Read the file's one image. A `difficult` object becomes `ignore`."""
    root, path = source.xml, source.path
    assert root is not None
    # Files are often renamed in pairs, which leaves an old name inside the XML.
    written = (root.findtext("filename") or "").strip()
    is_current = PureWindowsPath(written).stem == path.stem
    image = Annotation(PureWindowsPath(written).name if is_current else path.stem, str(path))
    image.other_name = path.stem if is_current else written
    if root.findtext("size/width"):
        width, height = (round(_number(root, f"size/{side}")) for side in ("width", "height"))
        image.size = width, height
    image.split = _listed_split(path)
    for number, drawn in enumerate(root.findall("object"), 1):
        with reading(where := f"{path}, object {number}"):
            ignore = (drawn.findtext("difficult") or "").strip().lower() in ("1", "true")
            image.add(_shape(drawn), (drawn.findtext("name") or "").strip(), where, ignore)
    return [image]


def _shape(drawn: Element) -> Shape:
    if (turned := drawn.find("robndbox")) is not None:  # roLabelImg
        x, y, width, height, turn = (
            _number(turned, tag) for tag in ("cx", "cy", "w", "h", "angle")
        )
        return regions.ellipse(x, y, width / 2, height / 2, turn)
    left, top, right, bottom = (
        _number(drawn, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")
    )
    degrees = drawn.findtext("attributes/attribute[name='rotation']/value")  # CVAT
    return regions.box(left, top, right - left, bottom - top, math.radians(float(degrees or 0)))


def _number(parent: Element, tag: str) -> float:
    if (text := parent.findtext(tag)) is None:
        raise KeyError(tag)
    return float(text)


def _listed_split(path: Path) -> Split | None:
    """The split whose list, in `ImageSets/Main` beside `Annotations`, names the file."""
    home = next((up for up in path.absolute().parents if up.name.lower() == "annotations"), None)
    if home is None:
        return None
    stem = path.absolute().relative_to(home).with_suffix("").as_posix()
    for name in ("train", "val", "test", "Train", "Validation", "Test"):
        listing = home.parent / "ImageSets" / "Main" / f"{name}.txt"
        if listing.is_file() and stem in _stems(listing, listing.stat().st_mtime_ns):
            return split_named(name)
    return None


@lru_cache(maxsize=6)
def _stems(listing: Path, modified: int) -> frozenset[str]:
    """`modified` is only part of the cache's key, so that a changed file is read again."""
    return frozenset(line.strip() for line in read_text(listing, MAX_LABEL_BYTES).splitlines())


FORMAT = Format("voc", recognise, read, file_per_image=True)
