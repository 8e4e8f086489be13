"""A spec as a table with a row, or *slot*, for each rim of each hole."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.inspection.pattern import Pattern, gate_for
from ovalis.inspection.spec import EdgeSpec, HoleSpec, Spec

SECTORS = 72
"""A rim's directions are told apart this finely."""
_IGNORED_WEIGHT = 0.2  # of an ignored thing against a hole, in placing the pattern
_POLARITY_SIGNS = {"bright": 1, "dark": -1, None: 0}


@dataclass(frozen=True)
class Slots:
    """Each hole's own rim comes first, and its other rims follow it."""

    spec: Spec
    kinds: list[EdgeSpec]
    """Each entry of the spec, and its other rims."""
    kind: Ints
    names: list[str]
    """Such as "M6-2" for the second M6 hole, and "M6-2/12" for the rim of 12 round it."""
    hole: Ints
    """The slot of the hole that this rim belongs to."""
    place: Array
    """In the spec's coordinates, as complex numbers; NaN for a hole without a position."""

    @staticmethod
    def of(spec: Spec) -> "Slots":
        """The slots in the order of the spec."""
        kinds: list[EdgeSpec] = []
        kind: list[int] = []
        names, holes, places, numbers = [], [], [], Counter[str]()
        for size in spec.holes:
            stem = size.name or f"{size.diameter:g}{spec.unit}"
            for k in range(size.count):
                numbers[stem] += 1
                name, rims = f"{stem}-{numbers[stem]}", 1 + len(size.other_rims)
                holes += [len(kind)] * rims
                kind += range(len(kinds), len(kinds) + rims)
                names += [name, *(f"{name}/{rim.diameter:g}" for rim in size.other_rims)]
                places += [complex(*size.positions[k]) if size.positions else np.nan] * rims
            kinds += [size, *size.other_rims]
        if holes[-1] == 0 and spec.position_tolerance is None:  # one hole is a pattern as it is
            places = [0] * len(places)
        return Slots(spec, kinds, np.array(kind), names, np.array(holes), np.array(places, complex))

    def edge(self, slot: int) -> EdgeSpec:
        """What the spec says of one slot."""
        return self.kinds[int(self.kind[slot])]

    def given(self, key: str) -> Floats:
        """Each slot's value of a key of the spec, or NaN where it has none."""
        return np.array([vars(edge).get(key) for edge in self.kinds], float)[self.kind]

    @cached_property
    def diameter(self) -> Floats:
        """The nominal diameters."""
        return self.given("diameter")

    @cached_property
    def tolerance(self) -> Floats:
        """Of the diameters."""
        return self.given("tolerance")

    @cached_property
    def polarity(self) -> Ints:
        """1 for a rim that is bright inside, -1 for a dark one, and 0 where either will do."""
        return np.array([_POLARITY_SIGNS[edge.polarity] for edge in self.kinds])[self.kind]

    @cached_property
    def is_hole(self) -> Bools:
        """Which slots are a hole's own rim."""
        return np.asarray(self.hole == np.arange(len(self.hole)))

    @cached_property
    def is_plain(self) -> Bools:
        """Which slots are a bore with nothing inside it, so that any rim in there is the bore."""
        plain = [isinstance(edge, HoleSpec) and edge.min_open is None for edge in self.kinds]
        return np.logical_and(plain, self.spec.rims == "inner")[self.kind]

    @property
    def has_leeway(self) -> bool:
        """Whether any rim has a rough stretch."""
        return any(edge.rough for edge in self.kinds)

    @cached_property
    def leeway(self) -> Floats:
        """(slots, SECTORS, 2): how much further inward and outward a rough edge may lie."""
        middles = (np.arange(SECTORS) + 0.5) * 360 / SECTORS
        table = np.zeros((len(self.kinds), SECTORS, 2))
        for row, edge in zip(table, self.kinds, strict=True):
            for start, end, *depths in edge.rough:
                row[(middles - start) % 360 < ((end - start) % 360 or 360)] = depths
        return table[self.kind]

    @cached_property
    def placed(self) -> Ints:
        """The slots of the holes that have a position."""
        return np.flatnonzero(self.is_hole & np.isfinite(self.place))

    @cached_property
    def ignored(self) -> tuple[Array, Floats]:
        """The places and diameters of what the spec ignores."""
        x, y, diameters = np.reshape(self.spec.ignore, (-1, 3)).T
        return x + 1j * y, diameters

    @cached_property
    def pattern(self) -> Pattern:
        """The `placed` holes, and then what is ignored. There must be such a hole."""
        points, diameters = self.place[self.placed], self.diameter[self.placed]
        tolerance = self.spec.position_tolerance or float(self.tolerance[0])
        return Pattern(
            np.concatenate([points, self.ignored[0]]),
            np.concatenate([diameters, self.ignored[1]]),
            np.repeat([1, _IGNORED_WEIGHT], [len(points), len(self.spec.ignore)]),
            tolerance,
            gate_for(points, diameters, tolerance),
            self.spec.allow_flip,
        )
