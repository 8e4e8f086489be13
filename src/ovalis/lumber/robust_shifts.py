"""The default alignment: the grain tells each jolt, and the edges that are whole tell the drift."""

import cv2
import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.jit import kernel
from ovalis.lumber.edges import Scan

_DETAIL, _CLIP = 31, 15
_NEAR, _FAR, _MEMORY = 3, 64, 0.04
_SMOOTHING_LINES, _DRIFT_LINES = 15, 201


def robust_shifts(scan: Scan) -> Ints:
    rows = np.flatnonzero(scan.on_board)
    span = slice(rows[0], rows[-1] + 1)
    grey, first, last = scan.grey[span], scan.first[span], scan.last[span]
    # Fine detail only, clipped, so that no dark knot outweighs the grain.
    detail = cv2.subtract(grey, cv2.blur(grey, (_DETAIL, 1)), dtype=cv2.CV_8S).clip(-_CLIP, _CLIP)
    followed = np.zeros(len(grey))
    _follow_grain(detail, first, last, followed)
    drift = _drift(first + followed, last + followed) if scan.has_belt else np.zeros(len(grey))
    wanted = followed - drift
    shifts = _steady_integers(wanted - np.median(wanted))
    return np.pad(shifts, (span.start, len(scan.grey) - span.stop), mode="edge")


def _drift(first: Floats, last: Floats) -> Floats:
    """Where the board's middle lies once the grain is lined up, seeing past notches and wane."""
    first, last = _running_median(first), _running_median(last)
    widths, lines = last - first, np.arange(len(first))
    tolerance = max(2.0, 0.003 * float(np.median(widths)))
    # Damage only narrows a board, so its true width is the commonest of the larger ones.
    larger = np.sort(widths[widths >= np.quantile(widths, 0.4)])
    company = np.searchsorted(larger, larger + tolerance) - np.searchsorted(
        larger, larger - tolerance
    )
    whole = np.abs(widths - larger[company.argmax()]) <= tolerance
    middle = np.interp(lines, lines[whole], (first + last)[whole] / 2)
    for gap in np.split(lines[~whole], np.flatnonzero(np.diff(lines[~whole]) > 1) + 1):
        if len(gap) < 4 * _SMOOTHING_LINES:
            continue
        ends = [line for line in (gap[0] - 1, gap[-1] + 1) if 0 <= line < len(lines)]
        wander = [edge[gap] - np.interp(gap, ends, edge[ends]) for edge in (first, last)]
        steadier = min(wander, key=lambda offsets: float(np.abs(offsets).mean()))
        if np.abs(steadier).max() < tolerance + 0.04 * len(gap):
            middle[gap] += steadier
    # A rough edge is not movement. Quick changes count as far as both edges share them.
    slow = _running_median(middle, _DRIFT_LINES)
    quick, roughness = middle - slow, (widths - _running_median(widths, _DRIFT_LINES))[whole] / 2
    shared = 1 - 2 * np.mean(roughness**2) / (np.mean(quick[whole] ** 2) + 1e-9)
    return np.asarray(slow + max(0.0, shared) * quick)


def _running_median(values: Floats, window: int = _SMOOTHING_LINES) -> Floats:
    padded = np.pad(
        values, window // 2, "reflect", reflect_type="odd" if window > _SMOOTHING_LINES else "even"
    )
    return np.asarray(np.median(np.lib.stride_tricks.sliding_window_view(padded, window), axis=1))


def _steady_integers(values: Floats) -> Ints:
    """Rounded, but never flickering between two neighbours."""
    current, steady = round(values[0]), []
    for value in values.tolist():
        current = round(value) if abs(value - current) > 0.7 else current
        steady.append(current)
    return np.array(steady)


@kernel
def _likeness(line: Array, template: Array, shift: int) -> float:
    window, total = template[len(line) + shift :], np.float32(0)
    for x in range(len(line)):
        total += line[x] * window[x]
    return float(total)


@kernel
def _follow_grain(detail: Array, first: Ints, last: Ints, followed: Floats) -> None:
    """The sub-pixel shift of each line that best matches a fading memory of the lines before."""
    width = detail.shape[1]
    template, line = np.zeros(3 * width + 1, np.float32), np.zeros(width, np.float32)
    shift, usual = 0, 0.0
    for row in range(len(detail)):
        for x in range(width):  # the belt does not move with the board
            line[x] = (
                detail[row, x] if first[row] - _DETAIL // 2 <= x <= last[row] + _DETAIL // 2 else 0
            )
        best, fraction = 0.0, 0.0
        if row:
            before = shift
            guesses = (
                before,
                before + first[row - 1] - first[row],
                before + last[row - 1] - last[row],
                before,
            )
            for attempt in range(4):
                reach = _NEAR if attempt < 3 else _FAR
                if (0 < attempt < 3 and guesses[attempt] == before) or (
                    attempt == 3 and best > 0.5 * usual
                ):
                    continue
                for trial in range(
                    max(guesses[attempt] - reach, 1 - width),
                    min(guesses[attempt] + reach, width - 1) + 1,
                ):
                    # A long jump must be clearly better, since rings repeat.
                    likeness = _likeness(line, template, trial) * (1.0 if attempt < 3 else 0.7)
                    if likeness > best:
                        best, shift = likeness, trial
            below, here, above = (
                _likeness(line, template, shift - 1),
                _likeness(line, template, shift),
                _likeness(line, template, shift + 1),
            )
            if here > max(below, above):
                fraction = (above - below) / (2 * (2 * here - below - above))
            usual += _MEMORY * (here - usual)
        followed[row] = shift + fraction
        for x in range(len(template)):
            template[x] *= np.float32(1 - _MEMORY)
        window = template[width + shift :]
        for x in range(width):
            window[x] += line[x]
