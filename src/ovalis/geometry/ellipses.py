"""The result type of every detector."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.errors import OvalisError
from ovalis.geometry import gaussian, text
from ovalis.geometry.columns import COLUMNS, MILLIMETRE_FIELDS, SHAPE_FIELDS
from ovalis.geometry.derived import Origin, derived_columns, result_numbers
from ovalis.geometry.masks import covered_pixels

if TYPE_CHECKING:
    import pandas as pd

RotatedRect = tuple[Sequence[float], Sequence[float], float]
_LOWEST = np.array([-np.inf, -np.inf, 0, 0, -np.inf])  # what each of the five must lie above
_VOID_FOR_OTHER_SHAPES = {*MILLIMETRE_FIELDS, *(n for n, c in COLUMNS.items() if c.from_pixels)}
_LENGTHS_IN_PIXELS = {name for name, column in COLUMNS.items() if column.unit == "px"}


class Ellipses:
    """Parallel arrays, one row for each outline. Indexing filters them like a NumPy array.

    Every column is an attribute, such as `cx`, `score`, `object` or `diameter_mm`.

    Args:
        params: (N, 5): the centre `cx`, `cy` and the semi-axes `a`, `b` in pixels, and `theta` in
            radians from +x towards +y. Rows are stored with `a >= b` and `theta` in [-π/2, π/2).
        score: from 0 to 1, for all rows or for each.
        label: the class, for all rows or for each.
        columns: whatever else is known of each row, by name.

    Example:
        >>> holes = Ellipses([[10, 10, 4, 4, 0], [50, 20, 20, 20, 0]])
        >>> holes[holes.diameter > 30].cx
        array([50.])
    """

    __slots__ = ("columns", "label", "origin", "params", "score")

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
        sound = (table > _LOWEST) & (table < np.inf)
        if not sound.all():
            row = int(sound.all(axis=1).argmin())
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
        self.origin: Origin | None = None

    def _copy_with(
        self, params: Floats, score: Floats, label: Array, columns: dict[str, Array]
    ) -> Ellipses:
        """Skips the checks, which would take a tenth of a small frame's time."""
        rows = Ellipses.__new__(Ellipses)
        rows.params, rows.score, rows.label, rows.columns = params, score, label, columns
        rows.origin = self.origin
        return rows

    def _column(self, name: str, values: Array) -> Array:
        if values.ndim == 0:
            return np.full(len(self), values)
        if values.shape != (len(self),):
            raise OvalisError(f"{name} has shape {values.shape} for {len(self)} ellipses")
        return values

    def __getattr__(self, name: str) -> Array:
        if name in SHAPE_FIELDS:
            return self.params[:, SHAPE_FIELDS.index(name)]
        if name not in self.__slots__ and not name.startswith("_") and name in self.columns:
            return self.columns[name]
        advice = ": detect with `scale=`" if name in MILLIMETRE_FIELDS else ""
        raise AttributeError(f"These ellipses have no '{name}'{advice}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *SHAPE_FIELDS, *self.columns]

    @property
    def diameter(self) -> Floats:
        """The diameter of the circle of equal area, 2·√(a·b), in pixels."""
        return 2 * np.sqrt(self.params[:, 2] * self.params[:, 3])

    @property
    def count(self) -> int:
        """The number of objects: rims that share an `object` number count once."""
        return len(set(self.columns["object"].tolist())) if "object" in self.columns else len(self)

    def __len__(self) -> int:
        return len(self.params)

    def __getitem__(self, rows: int | slice | Sequence[int] | Array) -> Ellipses:
        index: Any = [rows] if isinstance(rows, int | np.integer) else rows
        columns = {name: values[index] for name, values in self.columns.items()}
        return self._copy_with(self.params[index], self.score[index], self.label[index], columns)

    def __iter__(self) -> Iterator[Ellipses]:
        return (self[row] for row in range(len(self)))

    def with_params(self, params: ArrayLike) -> Ellipses:
        """Give the rows other shapes in the same picture.

        Args:
            params: (N, 5) in pixels and radians.

        Returns:
            A copy in which `cut`, the millimetres and `size_class` follow the new shapes. Columns
            that were read from the pixels, such as `residual`, are dropped.

        Example:
            >>> Ellipses([(9, 9, 4, 4, 0)], label="pin").with_params([(9, 9, 5, 5, 0)]).diameter
            array([10.])
        """
        kept = {n: values for n, values in self.columns.items() if n not in _VOID_FOR_OTHER_SHAPES}
        moved = Ellipses(params, self.score, self.label, kept)
        return moved.found_in(self.origin) if kept or self.origin else moved

    def with_columns(self, **columns: ArrayLike) -> Ellipses:
        """Add or replace columns.

        Args:
            **columns: one value for all rows, or one for each. `score` may be among them.

        Returns:
            A copy with these columns.

        Example:
            >>> Ellipses([(9, 9, 4, 4, 0)]).with_columns(batch=7).batch
            array([7])
        """
        added = {name: self._column(name, np.asarray(values)) for name, values in columns.items()}
        score = added.pop("score", self.score)
        return self._copy_with(self.params.copy(), score, self.label, self.columns | added)

    def found_in(self, origin: Origin | None) -> Ellipses:
        """Tie the rows to their picture, as a detector does.

        Args:
            origin: the picture's size and scale, or None if they are unknown.

        Returns:
            A copy with `cut`, the millimetres and `size_class`, as far as they can be known.

        Example:
            >>> Ellipses([(2, 9, 4, 4, 0)]).found_in(Origin(height=20, width=30)).cut
            array([ True])
        """
        placed = self.with_columns(**derived_columns(self.params, self.columns, origin))
        declared = {name: placed.columns[name] for name in COLUMNS if name in placed.columns}
        placed.columns, placed.origin = declared | placed.columns, origin
        return placed

    def transform(self, affine: ArrayLike) -> Ellipses:
        """Express the same outlines in other pixel coordinates, as after a crop or a resize.

        Args:
            affine: a (2, 3) matrix, or (N, 2, 3) for one each.

        Returns:
            A copy in which lengths in pixels are scaled. Millimetres stay as they are.

        Example:
            >>> Ellipses([(10, 10, 4, 4, 0)]).transform([[2, 0, 5], [0, 2, 0]]).to_numpy()
            array([[25., 20.,  8.,  8.,  0.]])
        """
        params = gaussian.transform(self.params, np.asarray(affine, np.float64))
        moved = Ellipses(params, self.score, self.label, self.columns)
        for name in _LENGTHS_IN_PIXELS & self.columns.keys():
            moved.columns[name] = self.columns[name] * moved.diameter / self.diameter
        return moved

    @staticmethod
    def concatenate(parts: Iterable[Ellipses]) -> Ellipses:
        """Join results, or pieces of one.

        Args:
            parts: any number of `Ellipses`.

        Returns:
            All rows in order, with the columns that every non-empty part has. Objects of
            different results get different numbers, and their size classes are made anew.

        Example:
            >>> washer = Ellipses([(9, 9, 8, 8, 0), (9, 9, 4, 4, 0)], columns={"object": 1})
            >>> Ellipses.concatenate([washer, washer]).count
            2
        """
        parts = list(parts)
        parts = [part for part in parts if len(part)] or parts[:1] or [Ellipses()]
        shared = [name for name in parts[0].columns if all(name in p.columns for p in parts)]
        joined = parts[0]._copy_with(
            np.concatenate([part.params for part in parts]),
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.label for part in parts]),
            {name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
        )
        if any(part.origin is not joined.origin for part in parts):
            joined.origin = None
        if "object" not in shared:
            return joined
        results = result_numbers([part.params for part in parts], [part.origin for part in parts])
        if not results.any():
            return joined
        pairs = np.column_stack([results.repeat([len(part) for part in parts]), joined.object])
        numbers = np.unique(pairs, axis=0, return_inverse=True)[1].ravel() + 1
        return joined.with_columns(object=numbers).found_in(joined.origin)

    def to_numpy(self) -> Floats:
        """Give the shapes alone.

        Returns:
            (N, 5): `cx`, `cy`, `a` and `b` in pixels, and `theta` in radians.

        Example:
            >>> Ellipses([(9, 8, 4, 3, 0)]).to_numpy()
            array([[9., 8., 4., 3., 0.]])
        """
        return self.params.copy()

    def to_dict(self) -> dict[str, Array]:
        """Give every column.

        Returns:
            The columns by name, in the order of the results CSV.

        Example:
            >>> list(Ellipses().to_dict())
            ['cx', 'cy', 'a', 'b', 'theta', 'score', 'label', 'diameter']
        """
        shape = dict(zip(SHAPE_FIELDS, self.params.T, strict=True))
        known = {"score": self.score, "label": self.label, "diameter": self.diameter}
        return {**shape, **known, **self.columns}

    def to_csv(self, path: str | os.PathLike[str] | None = None, image: str = "") -> str:
        """Give the rows as `ovalis detect --csv` writes them.

        Args:
            path: a file to write as well.
            image: the picture's name, for the first column.

        Returns:
            The text, with its header.

        Example:
            >>> Ellipses([(9, 8, 4, 4, 0)]).to_csv(image="a.png").splitlines()[1]
            'a.png,9.0,8.0,4.0,4.0,0.0,1.0,,8.0'
        """
        columns = self.to_dict()
        content = text.csv_header(columns) + text.csv_rows(image, columns)
        if path is not None:
            Path(path).write_text(content, "utf-8", errors="backslashreplace", newline="")
        return content

    def to_pandas(self) -> pd.DataFrame:
        """Give the rows as a table. Needs pandas.

        Returns:
            A DataFrame with the columns of the results CSV.

        Example:
            >>> Ellipses([(9, 8, 4, 4, 0)]).to_pandas()["diameter"].tolist()
            [8.0]
        """
        import pandas as pd

        return pd.DataFrame(self.to_dict())

    @staticmethod
    def from_pandas(frame: pd.DataFrame) -> Ellipses:
        """Read a table.

        Args:
            frame: has at least `cx`, `cy`, `a` and `b` in pixels and `theta` in radians.

        Returns:
            Its rows, with all its other columns.

        Example:
            >>> len(Ellipses.from_pandas(Ellipses([(9, 8, 4, 4, 0)]).to_pandas()))
            1
        """
        columns = {str(name): frame[name].to_numpy() for name in frame.columns}
        if missing := [name for name in SHAPE_FIELDS if name not in columns]:
            raise OvalisError(f"The table lacks the columns {', '.join(missing)}")
        params = np.column_stack([columns.pop(name) for name in SHAPE_FIELDS])
        columns.pop("diameter", None)
        return Ellipses(params, columns.pop("score", 1.0), columns.pop("label", ""), columns)

    def to_opencv(self) -> list[RotatedRect]:
        """Give the shapes as `cv2.ellipse` takes them.

        Returns:
            Rotated rectangles: the centre and the full axes in pixels, and the angle in degrees.

        Example:
            >>> Ellipses([(9, 8, 4, 3, 0)]).to_opencv()
            [((9.0, 8.0), (8.0, 6.0), 0.0)]
        """
        return [
            ((cx, cy), (2 * a, 2 * b), float(np.degrees(theta)))
            for cx, cy, a, b, theta in self.params.tolist()
        ]

    @staticmethod
    def from_opencv(rectangles: Iterable[RotatedRect]) -> Ellipses:
        """Read shapes as `cv2.fitEllipse` returns them.

        Args:
            rectangles: each the centre and the full axes in pixels, and the angle in degrees.

        Returns:
            The same shapes in Ovalis's convention.

        Example:
            >>> Ellipses.from_opencv([((9, 8), (8, 6), 0)]).a
            array([4.])
        """
        return Ellipses(
            [(*at, size[0] / 2, size[1] / 2, np.radians(angle)) for at, size, angle in rectangles]
        )

    def to_boxes(self) -> Floats:
        """Give the tight upright box round each outline.

        Returns:
            (N, 4): left, top, right and bottom in pixels. They may lie outside the picture.

        Example:
            >>> Ellipses([(9, 8, 4, 3, 0)]).to_boxes()
            array([[ 5.,  5., 13., 11.]])
        """
        centres, reach = self.params[:, :2], gaussian.half_sides(self.params)
        return np.hstack([centres - reach, centres + reach])

    def to_masks(self, shape: Sequence[int] | None = None) -> Bools:
        """Give a mask for each outline. For many outlines, `to_label_image` takes less memory.

        Args:
            shape: the picture's height and width; by default, of the one they were found in.

        Returns:
            (N, H, W): True where a pixel's centre lies inside.

        Example:
            >>> int(Ellipses([(9, 8, 1, 1, 0)]).to_masks((20, 30)).sum())
            5
        """
        size = self._picture_size(shape)
        masks = np.zeros((len(self), *size), bool)
        for mask, (window, inside) in zip(masks, covered_pixels(self.params, *size), strict=True):
            mask[window] = inside
        return masks

    def to_label_image(self, shape: Sequence[int] | None = None) -> Ints:
        """Give all the masks in one image.

        Args:
            shape: the picture's height and width; by default, of the one they were found in.

        Returns:
            (H, W): 0 outside every outline, else the row from 1 of the smallest one round the pixel.

        Example:
            >>> Ellipses([(2, 0, 1, 1, 0)]).to_label_image((1, 5))
            array([[0, 1, 1, 1, 0]])
        """
        size, order = self._picture_size(shape), np.argsort(-self.diameter, kind="stable")
        image = np.zeros(size, np.intp)
        covered = covered_pixels(self.params[order], *size)
        for row, (window, inside) in zip(order, covered, strict=True):
            image[window][inside] = row + 1
        return image

    def _picture_size(self, shape: Sequence[int] | None) -> tuple[int, int]:
        if shape is not None:
            return shape[0], shape[1]
        if self.origin is None:
            raise OvalisError("These ellipses do not know their picture, so give its shape")
        return self.origin.height, self.origin.width

    def _title(self) -> str:
        return f"Ellipses: {len(self)} outlines of {self.count} objects"

    def __repr__(self) -> str:
        return text.plain_preview(self._title(), self.to_dict())

    def _repr_html_(self) -> str:
        return text.html_preview(self._title(), self.to_dict())
