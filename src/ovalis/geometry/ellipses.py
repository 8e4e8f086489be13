"""The result type of every detector."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ovalis.arrays import Array, Floats
from ovalis.errors import OvalisError
from ovalis.geometry import gaussian

if TYPE_CHECKING:
    import pandas as pd

SHAPE_FIELDS = ("cx", "cy", "a", "b", "theta")
RotatedRect = tuple[Sequence[float], Sequence[float], float]
_ROWS_SHOWN = 10


class Ellipses:
    """Parallel arrays, one row for each outline. Indexing filters them like a NumPy array.

    `params` is (N, 5): the centre `cx`, `cy` and the semi-axes `a >= b` in pixels, and `theta` in
    radians in [-pi/2, pi/2), from +x towards +y. Rows given in another form are put into this one.
    `columns` holds whatever else is known of each row, such as `object` or `residual`.

    >>> holes = Ellipses([[10, 10, 4, 4, 0], [50, 20, 20, 20, 0]])
    >>> holes[holes.diameter > 30].cx
    array([50.])
    """

    __slots__ = ("columns", "label", "params", "score")

    def __init__(
        self,
        params: ArrayLike = (),
        score: ArrayLike = 1.0,
        label: ArrayLike = "",
        columns: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        table = np.array(params, np.float64, ndmin=2)
        if table.size and table.shape[1:] != (5,):
            raise OvalisError(f"Ellipses need shape (N, 5): cx, cy, a, b, theta; got {table.shape}")
        table = table.reshape(-1, 5)
        bad = ~np.isfinite(table).all(axis=1) | (table[:, 2:4] <= 0).any(axis=1)
        if bad.any():
            row = int(bad.argmax())
            raise OvalisError(
                f"Row {row} is no ellipse: {table[row].tolist()}. "
                "All five numbers must be finite and both semi-axes above 0."
            )
        self.params: Floats = gaussian.normalise(table)
        self.score: Floats = self._column("score", np.asarray(score, np.float64))
        self.label: Array = self._column("label", np.asarray(label, str))
        self.columns: dict[str, Array] = {
            name: self._column(name, np.asarray(values)) for name, values in (columns or {}).items()
        }

    @staticmethod
    def _unchecked(
        params: Floats, score: Floats, label: Array, columns: dict[str, Array]
    ) -> Ellipses:
        """For rows that were checked before; checking again would be a tenth of a small frame's time."""
        rows = Ellipses.__new__(Ellipses)
        rows.params, rows.score, rows.label, rows.columns = params, score, label, columns
        return rows

    def _column(self, name: str, values: Array) -> Array:
        if values.ndim == 0:
            return np.full(len(self), values)
        if values.shape != (len(self),):
            raise OvalisError(f"{name} has shape {values.shape} for {len(self)} ellipses")
        return values

    @property
    def cx(self) -> Floats:
        return self.params[:, 0]

    @property
    def cy(self) -> Floats:
        return self.params[:, 1]

    @property
    def a(self) -> Floats:
        return self.params[:, 2]

    @property
    def b(self) -> Floats:
        return self.params[:, 3]

    @property
    def theta(self) -> Floats:
        return self.params[:, 4]

    @property
    def diameter(self) -> Floats:
        """The diameter of the circle of equal area, 2·sqrt(a·b)."""
        return 2 * np.sqrt(self.a * self.b)

    @property
    def count(self) -> int:
        """The number of objects: rims that share an `object` number count once."""
        return len(np.unique(self.columns["object"])) if "object" in self.columns else len(self)

    def __len__(self) -> int:
        return len(self.params)

    def __getitem__(self, rows: int | slice | Sequence[int] | Array) -> Ellipses:
        index: Any = [rows] if isinstance(rows, int | np.integer) else rows
        columns = {name: values[index] for name, values in self.columns.items()}
        return self._unchecked(self.params[index], self.score[index], self.label[index], columns)

    def __iter__(self) -> Iterator[Ellipses]:
        return (self[row] for row in range(len(self)))

    def with_params(self, params: ArrayLike) -> Ellipses:
        """A copy with other shapes and everything else kept."""
        return Ellipses(params, self.score, self.label, self.columns)

    def with_columns(self, **columns: ArrayLike) -> Ellipses:
        """A copy with these columns added or replaced."""
        added = {name: self._column(name, np.asarray(values)) for name, values in columns.items()}
        return self._unchecked(self.params.copy(), self.score, self.label, self.columns | added)

    def transform(self, affine: ArrayLike) -> Ellipses:
        """Map through a (2, 3) affine matrix, or (N, 2, 3) for one each."""
        return self.with_params(gaussian.transform(self.params, np.asarray(affine, np.float64)))

    @staticmethod
    def concatenate(parts: Iterable[Ellipses]) -> Ellipses:
        """All rows in order, with the columns that every non-empty part has."""
        parts = list(parts)
        parts = [part for part in parts if len(part)] or parts[:1] or [Ellipses()]
        shared = [name for name in parts[0].columns if all(name in p.columns for p in parts)]
        return Ellipses(
            np.concatenate([part.params for part in parts]),
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.label for part in parts]),
            {name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
        )

    def to_numpy(self) -> Floats:
        """(N, 5): cx, cy, a, b, theta."""
        return self.params.copy()

    def to_dict(self) -> dict[str, Array]:
        """Every column by name, in the order of the results CSV."""
        shape = dict(zip(SHAPE_FIELDS, self.params.T, strict=True))
        known = {"score": self.score, "label": self.label, "diameter": self.diameter}
        return {**shape, **known, **self.columns}

    def to_pandas(self) -> pd.DataFrame:
        """A DataFrame with the columns of the results CSV. Needs pandas."""
        import pandas as pd

        return pd.DataFrame(self.to_dict())

    @staticmethod
    def from_pandas(frame: pd.DataFrame) -> Ellipses:
        """From a DataFrame with at least the columns cx, cy, a, b and theta."""
        columns = {str(name): frame[name].to_numpy() for name in frame.columns}
        if missing := [name for name in SHAPE_FIELDS if name not in columns]:
            raise OvalisError(f"The table lacks the columns {', '.join(missing)}")
        params = np.column_stack([columns.pop(name) for name in SHAPE_FIELDS])
        columns.pop("diameter", None)
        return Ellipses(params, columns.pop("score", 1.0), columns.pop("label", ""), columns)

    def to_opencv(self) -> list[RotatedRect]:
        """Rotated rectangles as `cv2.ellipse` takes them: full axes, degrees."""
        return [
            ((cx, cy), (2 * a, 2 * b), float(np.degrees(theta)))
            for cx, cy, a, b, theta in self.params.tolist()
        ]

    @staticmethod
    def from_opencv(rectangles: Iterable[RotatedRect]) -> Ellipses:
        """From rotated rectangles as `cv2.fitEllipse` returns them."""
        return Ellipses(
            [(*at, size[0] / 2, size[1] / 2, np.radians(angle)) for at, size, angle in rectangles]
        )

    def _preview(self) -> tuple[str, list[list[str]]]:
        """A title, and the header and first rows as text."""
        shown = self[:_ROWS_SHOWN].to_dict()
        cells = [
            [name, *(f"{v:.3f}" if isinstance(v, float) else str(v) for v in values.tolist())]
            for name, values in shown.items()
        ]
        title = f"Ellipses: {len(self)} outlines of {self.count} objects"
        if len(self) > _ROWS_SHOWN:
            title += f" (first {_ROWS_SHOWN} shown)"
        return title, [list(row) for row in zip(*cells, strict=True)]

    def __repr__(self) -> str:
        title, rows = self._preview()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([title, *lines]) if len(self) else title

    def _repr_html_(self) -> str:
        title, rows = self._preview()
        body = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(["th"] + ["td"] * _ROWS_SHOWN, rows, strict=False)
        )
        return f"<table><caption>{title}</caption>{body}</table>"
