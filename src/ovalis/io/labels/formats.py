"""The table of label formats. A new format is a module with a `Format`, and a line here."""

from ovalis.errors import OvalisError
from ovalis.io.labels import coco, cvat, label_studio, labelme, masks, native, via, voc, yolo
from ovalis.io.labels.format import Format, Source, reading

FORMATS = (
    label_studio.FORMAT,
    labelme.FORMAT,
    coco.FORMAT,
    native.JSON_FORMAT,
    via.FORMAT,
    native.CSV_FORMAT,
    cvat.FORMAT,
    voc.FORMAT,
    masks.FORMAT,
    yolo.FORMAT,
)
"""The first that recognises a file or folder reads it."""

WRITABLE = sorted(entry.name for entry in FORMATS if entry.write)
"""The names that `convert --to` takes."""


def recognise(source: Source) -> Format | None:
    """The format of a label file or folder, or None if it holds no labels."""
    with reading(source.path):
        return next((entry for entry in FORMATS if entry.recognise(source)), None)


def writable_format(name: str) -> Format:
    """The format that `convert --to` knows by this name, in any letter case."""
    for entry in FORMATS:
        if entry.write and entry.name == name.lower():
            return entry
    raise OvalisError(f"There is no format '{name}'. Choose one of {', '.join(WRITABLE)}.")
