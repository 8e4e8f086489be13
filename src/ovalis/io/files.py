"""Text files in and whole files out."""

import io
import json
import os
import tomllib
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from ovalis.arrays import Array
from ovalis.errors import OvalisError
from ovalis.limits import MAX_SETTINGS_BYTES, MAX_WEIGHT_BYTES, read_limited


class Strict(BaseModel):
    """A stored record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


Record = TypeVar("Record", bound=Strict)


def read_text(path: Path, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes, without its byte-order mark."""
    try:
        return read_limited(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise OvalisError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, limit: int) -> Any:
    """The content of a JSON file of at most `limit` bytes."""
    return _parse(path, json.loads, read_text(path, limit))


def read_json_record(path: Path, kind: type[Record]) -> Record:
    """A file that Ovalis wrote, such as `model.json`."""
    return validate(read_json(path, MAX_SETTINGS_BYTES), kind, path)


def read_toml_record(path: Path, kind: type[Record]) -> Record:
    """A file that a person typed, such as a spec. Keys may be in any letter case."""
    text = read_text(path, MAX_SETTINGS_BYTES)
    content = _parse(path, lambda toml: _lower_keys(tomllib.loads(toml)), text)
    return validate(content, kind, path)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of an npz file. Nothing is unpickled."""
    data = io.BytesIO(read_limited(path, MAX_WEIGHT_BYTES))
    try:
        with np.load(data, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) <= MAX_WEIGHT_BYTES:
                return dict(archive)
    except Exception as error:  # zipfile, zlib and NumPy each have their own
        raise OvalisError(f"{path} is damaged: it is not an archive of arrays") from error
    raise OvalisError(f"{path} unpacks to more than {MAX_WEIGHT_BYTES / 1e6:,.0f} MB")


def validate(content: object, kind: type[Record], source: object) -> Record:
    """Check parsed content against a record type. The message names `source` and the first faults."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        # An unknown key comes first: it is often a misspelling that causes the other faults.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise OvalisError(f"{source}: " + "; ".join(map(_describe, faults[:3]))) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Save UTF-8 text. The file appears only once whole."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def protect_inputs(outputs: list[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that are inputs, under any of their names, or that are each other."""
    named = [output for output in outputs if output]
    if len({output.resolve() for output in named}) < len(named):
        raise OvalisError("Two outputs have the same name")
    existing = list(filter(Path.exists, named))
    if not existing:
        return
    for source in filter(Path.exists, inputs):
        if any(map(source.samefile, existing)):
            raise OvalisError(f"{source} is an input and will not be overwritten")


def _parse(path: Path, parser: Any, text: str) -> Any:
    try:
        return parser(text)
    except RecursionError:
        raise OvalisError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise OvalisError(f"{path}: {error}") from None


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"a key is given twice among {', '.join(value)}")
    return lowered


def _describe(fault: Any) -> str:
    where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"unknown key '{where}'"
    if where == "format_version":
        return f"format version {fault['input']} needs a newer Ovalis"
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
