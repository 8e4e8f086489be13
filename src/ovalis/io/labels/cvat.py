"""CVAT for images 1.1."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ovalis.errors import OvalisError
from ovalis.geometry.outline import from_pixels
from ovalis.io.labels import regions
from ovalis.io.labels.format import Format, Source, reading
from ovalis.io.labels.labelled import Annotation, LabelledImage, Shape
from ovalis.limits import MAX_PIXELS


def recognise(source: Source) -> bool:
    """Whether this is CVAT's XML."""
    return source.xml is not None and source.xml.tag == "annotations"


def read(source: Source) -> list[Annotation]:
    """Read every listed image. Video tracks are refused."""
    root, path = source.xml, source.path
    assert root is not None
    if root.find("track") is not None:
        raise OvalisError(f"{path} holds video tracks. Export it as 'CVAT for images 1.1'.")
    images = []
    for entry in root.findall("image"):
        size = int(entry.attrib["width"]), int(entry.attrib["height"])
        image = Annotation(entry.attrib["name"], str(path), size, entry.get("subset", ""))
        for number, drawn in enumerate((child for child in entry if child.tag != "tag"), 1):
            with reading(where := f"{path}, {image.image}, shape {number}"):
                ignore = drawn.findtext("attribute[@name='ignore']") == "true"
                image.add(_shape(drawn), drawn.get("label", ""), where, ignore)
        images.append(image)
    return images


def write(images: Sequence[LabelledImage]) -> dict[str, str]:
    """Write CVAT's own ellipses."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in regions.classes_of(images):
        SubElement(SubElement(labels, "label"), "name").text = name
    for number, image in enumerate(images):
        width, height = image.width_and_height()
        size = {"width": str(width), "height": str(height)}
        entry = SubElement(root, "image", {"id": str(number), "name": image.name, **size})
        for (*lengths, theta), label, ignore in regions.corner_rows(image.ellipses):
            values = map(str, (*lengths, round(math.degrees(theta) % 360, 5)))
            shape = dict(zip(("cx", "cy", "rx", "ry", "rotation"), values, strict=True))
            drawn = SubElement(
                entry, "ellipse", {"label": label, "occluded": "0", **shape, "z_order": "0"}
            )
            if ignore:
                SubElement(drawn, "attribute", name="ignore").text = "true"
    indent(root)
    return {
        "annotations.xml": '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode")
    }


def _shape(drawn: Element) -> Shape | None:
    value = drawn.attrib
    turn = math.radians(float(value.get("rotation", 0)))
    match drawn.tag:
        case "ellipse":
            return regions.ellipse(value["cx"], value["cy"], value["rx"], value["ry"], turn)
        case "box":
            left, top, right, bottom = (float(value[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
            return regions.box(left, top, right - left, bottom - top, turn)
        case "polygon":
            return regions.polygon([point.split(",") for point in value["points"].split(";")])
        case "mask":
            width, counts = int(value["width"]), list(map(int, value["rle"].split(",")))
            y, x = regions.run_lengths(counts, width, min(width * int(value["height"]), MAX_PIXELS))
            return from_pixels(x + int(value["left"]), y + int(value["top"]))
    return None


FORMAT = Format("cvat", recognise, read, write)
