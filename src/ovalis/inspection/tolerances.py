"""Limits that good parts pass and little else does, from what was read of their holes.

Margins are in pixels, since that is what the picture resolves. Constants are empirical.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.inspection.faults import STANDARD_ERRORS
from ovalis.inspection.readings import Readings
from ovalis.inspection.slots import Slots
from ovalis.inspection.spec import CRACK, MIN_CONTRAST, HoleSpec, RimSpec

_DIAMETER_MARGIN = 0.5  # px
_ROUGH_DIAMETER_MARGIN = 0.9  # px, unless the edge is clean ...
_CLEAN = 0.9  # ... over this share of its length
_POSITION_MARGIN = 0.5  # px
_LEAST_POSITION = 1.0  # px
_STEADY_PLACE = 0.4  # px
_ROUNDNESS_MARGIN = 1.0  # px
_FLAW_MARGIN = 0.75  # px
_CRACK_MARGIN = 0.12  # of the contrast
_OPEN_MARGIN = 0.06  # of the bore
_CLOSED_GROWTH = 1.1  # a factor on what does not look open in a good hole
_CONTRAST_MARGIN = 0.6  # a factor
_RANGE_MARGIN = 0.75  # of the range of a reading over the pictures, added to its worst
_RANGE_MARGIN_WITH_LOOK = 1.5  # such a hole reads erratically, and its look shows what this hides
_CAPABLE_DEVIATIONS = 4  # standard deviations to a limit, which is a Cpk of 1.33

# How much looser than its own a hole's limits may become, so that it can share an entry.
_SHARED_PX = 0.75
_SHARED_GROWTH = 0.5  # of its own limit, if that is more
_SHARED_SHARE = 0.08  # for the limits that are shares


class Observed(NamedTuple):
    """What each picture showed of each slot, as (pictures, slots). NaN where it was not measured."""

    diameter: Floats
    error: Floats
    pixel: Floats
    x: Floats
    y: Floats
    """How far the rim lies from its place, along the spec's axes."""
    roundness: Floats
    burr: Floats
    chip: Floats
    streak: Floats
    open_share: Floats
    contrast_share: Floats
    polarity: Floats
    coverage: Floats
    clean: Floats

    @staticmethod
    def of(pictures: list[Readings]) -> "Observed":
        """From the first part of each picture."""
        table = np.full(
            (len(Observed._fields), len(pictures), len(pictures[0].slots.names)), np.nan
        )
        for number, own in enumerate(pictures):
            edges, placement = own.edges, own.placements[0]
            gap = (own.at - own.expected) / (placement.turn if placement else 1)
            fields = (
                *(own.diameter, own.error, own.pixel, gap.real, gap.imag),
                np.maximum(own.zone, own.out_of_round),
                *(edges.burr * own.pixel, edges.chip * own.pixel, edges.streak),
                *(edges.open_share, own.contrast_share, np.sign(edges.contrast)),
                *(own.outlines.coverage, edges.clean),
            )
            used = (own.part == 0) & own.outlines.fitted & ~own.outlines.cut & ~own.beyond_area
            table[:, number, own.slot[used]] = np.array(fields)[:, used]
        return Observed(*table)

    @property
    def gap(self) -> Floats:
        """How far each rim lies from its place."""
        return np.hypot(self.x, self.y)

    @property
    def wander(self) -> Floats:
        """How far apart each slot's places lie over the pictures."""
        return np.asarray(np.hypot(np.ptp(self.x, axis=0), np.ptp(self.y, axis=0)))

    def only(self, pictures: Any, slots: Any) -> "Observed":
        """Some of the pictures and slots."""
        return Observed(*(field[pictures][:, slots] for field in self))


def _capable(values: Floats, parts: int) -> float:
    """The half width that several parts' spread needs. Each part is one of the first `parts` rows."""
    return _CAPABLE_DEVIATIONS * float(values[:parts].std(ddof=1)) if parts > 1 else 0.0


def position_tolerance(observed: Observed, parts: int) -> float:
    """For holes whose places are the means of these pictures. Any that wander get their own."""
    copies = observed.only([0, *range(parts, len(observed.pixel))], slice(None))
    steady = copies.wander < _STEADY_PLACE * observed.pixel[0]
    observed = observed.only(slice(None), steady if steady.any() else slice(None))
    pixel = float(np.median(observed.pixel))
    x, y = (own - own[:parts].mean(axis=0) for own in (observed.x, observed.y))
    spread = math.hypot(_capable(x, parts), _capable(y, parts)) * math.sqrt(
        parts / max(parts - 1, 1)
    )
    worst = max(float(np.hypot(x, y).max()), spread)
    return float(rounded(max(worst + _POSITION_MARGIN * pixel, _LEAST_POSITION * pixel), pixel))


def rounded(length: Any, pixel: float) -> Any:
    """A length or an array of them as plain numbers, to a hundredth of a pixel."""
    return np.round(length, max(2, 2 - math.floor(math.log10(pixel) + 1e-6))).tolist()


def draft_holes(
    observed: Observed, parts: int, slots: Slots, places: Array, position: float, has_look: Bools
) -> list[HoleSpec]:
    """An entry for each kind of hole, from a spec with one for each.

    `places` are the slots', and `position` is the spec's tolerance on them.
    """
    own, plain = _own_limits(observed, parts, has_look), slots.is_plain
    objects = np.split(np.arange(len(places)), np.flatnonzero(slots.is_hole)[1:])
    kinds: dict[object, list[list[Ints]]] = {}
    for rims in sorted(objects, key=lambda rims: float(own.diameter[rims[0]])):
        groups = kinds.setdefault((plain[rims[0]], slots.leeway[rims].tobytes()), [])
        group = next((g for g in reversed(groups) if _can_share(own, np.array([*g, rims]))), None)
        if group is None:
            groups.append(group := [])
        group.append(rims)

    holes = []
    for group in itertools.chain(*kinds.values()):
        first, *outer = np.array(sorted(group, key=lambda rims: int(rims[0]))).T
        pixel, open_share = float(np.median(observed.pixel[:, first])), own.open_share[first].min()
        others = [
            RimSpec(
                **_edge_limits(observed, own, parts, rim),
                concentricity=rounded(own.concentricity[rim].max(), pixel),
                rough=slots.edge(rim[0]).rough,
            )
            for rim in outer
        ]
        wander = observed.only(slice(None), first).wander.max() / pixel
        unsteady = wander >= _STEADY_PLACE or has_look[first].any()
        gap = max(rounded(own.concentricity[first].max(), pixel), position)
        contrast = round(float(own.contrast[first].min()), 2)
        holes.append(
            HoleSpec(
                **_edge_limits(observed, own, parts, first),
                count=len(first),
                rough=slots.edge(first[0]).rough,
                min_open=None if plain[first[0]] else round(float(open_share), 2),
                min_contrast=contrast if contrast < MIN_CONTRAST else None,
                positions=rounded(np.column_stack([places[first].real, places[first].imag]), pixel),
                position_tolerance=gap if unsteady and gap > position else None,
                other_rims=others,
            )
        )
    return sorted(holes, key=lambda hole: hole.diameter)


class _Limits(NamedTuple):
    """What each slot would need if it had an entry to itself."""

    diameter: Floats
    tolerance: Floats
    roundness: Floats
    burr: Floats
    chip: Floats
    concentricity: Floats
    crack: Floats
    open_share: Floats
    contrast: Floats
    polarity: Floats
    pixel: Floats


def _own_limits(observed: Observed, parts: int, has_look: Bools) -> _Limits:
    range_margin = np.where(has_look, _RANGE_MARGIN_WITH_LOOK, _RANGE_MARGIN)

    def upper(values: Floats) -> Floats:
        return np.asarray(values.max(axis=0) + range_margin * np.ptp(values, axis=0))

    pixel, diameter = observed.pixel.mean(axis=0), observed.diameter.mean(axis=0)
    worst = np.abs(observed.diameter - diameter) + STANDARD_ERRORS * observed.error
    copies = observed.diameter[[0, *range(parts, len(worst))]]
    spread = np.maximum(np.ptp(copies, axis=0), np.ptp(worst, axis=0) * has_look)
    closed = upper(1 - observed.open_share) * _CLOSED_GROWTH + _OPEN_MARGIN
    margin = np.where(observed.clean.min(axis=0) > _CLEAN, _DIAMETER_MARGIN, _ROUGH_DIAMETER_MARGIN)
    return _Limits(
        diameter,
        worst.max(axis=0) + range_margin * spread + margin * pixel,
        upper(observed.roundness) + _ROUNDNESS_MARGIN * pixel,
        upper(observed.burr) + _FLAW_MARGIN * pixel,
        upper(observed.chip) + _FLAW_MARGIN * pixel,
        upper(observed.gap) + _LEAST_POSITION * pixel,
        np.maximum(upper(observed.streak) + _CRACK_MARGIN, CRACK),
        (1 - closed).clip(0),
        (-upper(-observed.contrast_share) * _CONTRAST_MARGIN).clip(0, MIN_CONTRAST),
        observed.polarity[0],
        pixel,
    )


def _can_share(own: _Limits, slots: Ints) -> bool:
    """Whether the holes in the rows of (holes, rims) `slots` lose little by sharing their limits."""
    if np.ptp(own.polarity[slots], axis=0).any():
        return False
    diameters = own.diameter[slots]
    shared = np.abs(diameters - diameters.mean(axis=0)) + own.tolerance[slots]
    lengths = [
        own.tolerance[slots],
        *(limit[slots] for limit in (own.roundness, own.burr, own.chip, own.concentricity)),
    ]
    for wanted, alone in zip([shared, *lengths[1:]], lengths, strict=True):
        slack = np.maximum(_SHARED_PX * own.pixel[slots], _SHARED_GROWTH * alone)
        if (wanted.max(axis=0) > alone + slack).any():
            return False
    shares = np.array([own.crack[slots], own.open_share[slots], own.contrast[slots]])
    return bool((np.ptp(shares, axis=1) <= _SHARED_SHARE).all())


def _edge_limits(observed: Observed, own: _Limits, parts: int, slots: Ints) -> dict[str, Any]:
    """The keys of an `EdgeSpec` that these slots share."""
    pixel = float(np.median(own.pixel[slots]))
    diameters = observed.diameter[:, slots]
    nominal = diameters[:parts].mean()
    tolerance = (np.abs(own.diameter[slots] - nominal) + own.tolerance[slots]).max()
    capable = _capable(diameters, parts) + STANDARD_ERRORS * observed.error[:, slots].max()
    lengths = {name: getattr(own, name)[slots].max() for name in ("roundness", "burr", "chip")}
    lengths |= {"diameter": nominal, "tolerance": max(tolerance, capable)}
    crack = round(float(own.crack[slots].max()), 2)
    return {name: rounded(length, pixel) for name, length in lengths.items()} | {
        "polarity": "bright" if own.polarity[slots[0]] > 0 else "dark",
        "crack": crack if crack > CRACK else None,
    }
