"""Eq. 1 of Pan et al. 2021, exactly and fast."""

import math

import numpy as np

from ovalis.arrays import Array, Ints, Pixels
from ovalis.errors import OvalisError
from ovalis.jit import kernel

_CHUNK = 256  # float32 adds this many squared 8-bit differences without rounding
_AGE_BOUNDS = (1, 4, 12, 32, 64)  # lines back, at which a new group of neighbours begins
_ROUNDING = 1e-4  # the relative error allowed for in a bound, well above float32's


def paper_shifts(
    lines: Pixels, n: int = 100, p: float = 1, k: float = 2, max_shift: int = 64
) -> Ints:
    """For each row, the shift that brings it nearest to the `n` rows before it, already shifted.

    Nearness is the sum of k-norms weighted by distance to the power -p. Vacated pixels repeat the
    end of the line, and among equally good shifts the smallest wins.
    """
    if not (n >= 1 and 1 <= k <= 16 and 0 <= p <= 16 and max_shift >= 0):
        raise OvalisError(
            "Eq. 1 needs n of 1 or more, p from 0 to 16, k from 1 to 16 and a max shift of 0 or more"
        )
    n, max_shift = min(n, len(lines)), min(max_shift, lines.shape[1])
    weights = np.arange(1.0, n + 1) ** -p
    shifts = np.zeros(len(lines), np.intp)
    recent = np.zeros((n, lines.shape[1]), np.float32)  # a ring, by row number modulo n
    padded = np.empty(lines.shape[1] + 2 * max_shift, np.float32)
    # A norm of a weighted mean is at most the weighted mean of the norms. So the distances to the
    # means of a few groups of neighbours bound the cost from below, and most shifts need no more.
    ages = np.arange(n)
    groups = (np.digitize(ages, _AGE_BOUNDS) == np.arange(len(_AGE_BOUNDS) + 1)[:, None]) * weights
    for row, line in enumerate(lines):
        padded[:max_shift], padded[max_shift + len(line) :] = line[0], line[-1]
        padded[max_shift : max_shift + len(line)] = line
        if row:
            known = min(row, n)
            slots = (row - 1 - ages[:known]) % n
            shifts[row] = _best_shift(
                padded, recent, slots, groups[:, :known].copy(), float(k), shifts[row - 1]
            )
        recent[row % n] = padded[max_shift - shifts[row] :][: len(line)]
    return shifts


@kernel
def _norm(first: Array, second: Array, k: float) -> float:
    """The k-norm of the difference, over the length of `second`."""
    total = 0.0
    for start in range(0, len(second), _CHUNK):
        a, b, part = first[start:], second[start : start + _CHUNK], np.float32(0)
        if k == 2:
            for x in range(len(b)):
                part += (a[x] - b[x]) * (a[x] - b[x])
        elif k == 1:
            for x in range(len(b)):
                part += abs(a[x] - b[x])
        else:
            for x in range(len(b)):
                total += abs(np.float64(a[x] - b[x])) ** k
        total += float(part)
    return math.sqrt(total) if k == 2 else float(total ** (1 / k))


@kernel
def _best_shift(
    padded: Array, recent: Array, slots: Ints, groups: Array, k: float, guess: int
) -> int:
    """The shift of the padded line with the least cost.

    `recent[slots[age]]` is the line `age + 1` rows back. `groups[group, age]` is its weight, or 0 if
    it belongs to another group.
    """
    length = recent.shape[1]
    reach = (len(padded) - length) // 2
    # The weighted mean line and the weight of each group, and last of all groups together.
    means, totals = np.zeros((len(groups) + 1, length), np.float32), np.zeros(len(groups) + 1)
    for group in range(len(groups)):
        for age in range(len(slots)):
            if groups[group, age] > 0:
                totals[group] += groups[group, age]
                _add(means[group], recent[slots[age]], groups[group, age])
        _add(means[-1], means[group], 1.0)
        totals[-1] += totals[group]
    best, best_shift = math.inf, 0
    for group in range(len(means)):
        for x in range(length):
            means[group, x] /= np.float32(max(totals[group], 1e-30))
    slack = _ROUNDING * totals[-1] * (1 + abs(means[-1, length // 2]))  # for rounding in the means
    for turn in range(4 * reach + 1):  # outward from the last line's shift, for a good bound early
        shift = guess + (turn + 1) // 2 * (1 if turn % 2 else -1)
        if abs(shift) > reach:
            continue
        line = padded[reach - shift :]
        if totals[-1] * _norm(line, means[-1], k) > best * (1 + _ROUNDING) + slack:
            continue
        bound = 0.0
        for group in range(len(groups)):
            bound += totals[group] * _norm(line, means[group], k)
        if bound > best * (1 + _ROUNDING) + slack:
            continue
        cost = 0.0
        for group in range(len(groups)):
            for age in range(len(slots)):
                if groups[group, age] > 0:
                    cost += groups[group, age] * _norm(line, recent[slots[age]], k)
        if cost < best or (cost == best and (abs(shift), shift) < (abs(best_shift), best_shift)):
            best, best_shift = cost, shift
    return best_shift


@kernel
def _add(total: Array, line: Array, weight: float) -> None:
    for x in range(len(total)):
        total[x] += np.float32(weight) * line[x]
