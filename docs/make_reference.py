"""Write `reference.md` from the docstrings and the table of columns: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import ovalis
from ovalis.batch.detect import detect_files
from ovalis.batch.inspect import inspect_files
from ovalis.geometry.columns import COLUMNS

PAGE = Path(__file__).with_name("reference.md")
_TYPE_NAMES = {float: "number", int: "whole number", bool: "0 or 1", str: "text"}


def reference() -> str:
    """The whole page."""
    parts = [
        "# Reference",
        "Made from the source by `python docs/make_reference.py`. Geometry is explained in "
        "[conventions](conventions.md).",
        "## Columns",
        "The results CSV, the JSON and `Ellipses` have these fields. A file also has `image`: the "
        "path below the\nfolder that holds all the inputs, where `stack.tif#2` is a second page or frame.",
        _column_table(),
    ]
    for name, thing in public_things():
        parts += [f"{'#' * min(name.count('.') + 1, 3)} {name}", *_entry(name, thing)]
    return "\n\n".join(parts) + "\n"


def public_things() -> Iterator[tuple[str, Any]]:
    """Every function, class, method and property that users import, by its full name."""
    things = {
        f"ovalis.{name}": getattr(ovalis, name) for name in ovalis.__all__ if name != "lumber"
    }
    things |= {f"ovalis.lumber.{n}": getattr(ovalis.lumber, n) for n in ovalis.lumber.__all__}
    things["ovalis.batch.detect.detect_files"] = detect_files
    things["ovalis.batch.inspect.inspect_files"] = inspect_files
    for name, thing in things.items():
        yield name, thing
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            described = isinstance(value, property | cached_property) or inspect.isroutine(value)
            if described and (member == "__call__" or not member.startswith(("_", "model_"))):
                yield f"{name}.{member}", getattr(thing, member)


def _column_table() -> str:
    rows = [
        f"| `{name}` | {_TYPE_NAMES[column.type]} | {column.unit} | {column.meaning} |"
        for name, column in COLUMNS.items()
    ]
    return "\n".join(["| Column | Type | Unit | Meaning |", "|---|---|---|---|", *rows])


def _entry(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield f"`{name.rpartition('.')[2]}({', '.join(_parameters(thing))})`"
    first, *sections = re.split(
        r"\n+(Args|Returns|Raises|Example|Attributes):\n", inspect.getdoc(thing) or ""
    )
    yield first
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented)
        if title == "Example":
            yield f"```pycon\n{body.replace('  # doctest: +SKIP', '')}\n```"
        elif title in ("Returns", "Raises"):
            yield f"{title}: {body}"
        else:
            yield re.sub(r"^([\w*, ]+):", r"- `\1`:", body.replace("\n    ", " "), flags=re.M)


def _parameters(function: Any) -> Iterator[str]:
    starred = False
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            starred = True
            yield "*"
        if parameter.name != "self":
            bare = str(parameter.replace(annotation=parameter.empty))
            yield f"{parameter.name}=…" if "<" in bare else bare


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
