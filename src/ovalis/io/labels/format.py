"""What a label format provides, and what it is given to read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from ovalis.errors import OvalisError
from ovalis.io.files import read_json, read_text
from ovalis.io.folders import IMAGE_SUFFIXES
from ovalis.io.labels.labelled import Annotation, LabelledImage
from ovalis.io.tables import table_header
from ovalis.limits import MAX_LABEL_BYTES, read_limited

LABEL_SUFFIXES = (".csv", ".tsv", ".json", ".xml")
"""The files in a set's folder that are tried as label files."""
_MALFORMED = (ArithmeticError, AttributeError, IndexError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Source:
    """A file or a set's folder that may hold labels. It is parsed once, however many formats ask."""

    path: Path
    image_root: Path
    image_names: Sequence[str] = ()
    """The set's images, relative to `image_root`."""

    @cached_property
    def json(self) -> Any:
        """The content of a JSON file; None for anything else."""
        return read_json(self.path, MAX_LABEL_BYTES) if self._suffix == ".json" else None

    @cached_property
    def xml(self) -> Element | None:
        """The root of an XML file; None for anything else."""
        if self._suffix != ".xml":
            return None
        try:
            root: Element = fromstring(read_limited(self.path, MAX_LABEL_BYTES))
        except DefusedXmlException:
            raise OvalisError(f"{self.path} declares XML entities, which are not allowed") from None
        except (ParseError, LookupError) as error:
            raise OvalisError(f"{self.path}: {error}") from None
        return root

    def has_keys(self, *keys: str) -> bool:
        """Whether this is a JSON object with all these keys."""
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def has_columns(self, *columns: str) -> bool:
        """Whether this is a table with all these columns."""
        return table_header(self._table_text, columns) is not None

    @cached_property
    def _table_text(self) -> str:
        if self._suffix in (None, ".json", ".xml", ".yaml", ".yml", *IMAGE_SUFFIXES):
            return ""
        return read_text(self.path, MAX_LABEL_BYTES)

    @cached_property
    def _suffix(self) -> str | None:
        return None if self.path.is_dir() else self.path.suffix.lower()


@dataclass(frozen=True)
class Format:
    """One row of the table of label formats."""

    name: str
    """As `convert --to` takes it."""
    recognise: Callable[[Source], bool]
    read: Callable[[Source], list[Annotation]]
    write: Callable[[Sequence[LabelledImage]], dict[str, str]] | None = None
    """Gives the text of each file by its path in the new set, the main file first."""
    file_per_image: bool = False
    """Whether a set has a label file for each image, and not one for all."""
    omits_empty_images: Callable[[Source], bool] = lambda source: False
    """Whether an image that the labels do not name has no object. If not, it is unlabelled."""
    whole_paths: bool = False
    """Whether images are named by their paths from the set's root."""


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn the faults of a malformed document into a message that names the place."""
    try:
        yield
    except OvalisError:
        raise
    except KeyError as error:
        raise OvalisError(f"{where}: {error} is missing") from None
    except _MALFORMED as error:
        raise OvalisError(f"{where}: malformed ({error})") from None
