"""The default alignment: the grain tells each jolt, and the edges that are whole tell the drift."""

import cv2
import numpy as np

from ovalis.arrays import Array, Floats, Ints
from ovalis.jit import kernel
from ovalis.lumber.edges import Scan, commonest

# Following the grain. All constants here are empirical.
_DETAIL = 31  # px along a line; anything broader is not grain
_CLIP = 15  # grey levels of detail
_MEMORY = 0.04  # the share of the template that each new line replaces
_NEAR = 3  # px searched round each guess at a line's shift
_FAR = 64  # px searched if no guess matches
_GOOD_MATCH = 0.5  # of the usual likeness, from which the far search is skipped
_FAR_DISCOUNT = 0.7  # a long jump must be clearly better, since rings repeat
_FAR_SEARCH = 3  # the last attempt; those before it try no change and follow each edge
_HYSTERESIS = 0.7  # px from the current whole shift before it changes

# Taking the drift from the edges.
_SMOOTHING_LINES = 15
_DRIFT_LINES = 201  # a change that is slower than this is always movement
_WIDTH_TOLERANCE_PX = 2.0  # a line this near the true width has both edges whole
_WIDTH_TOLERANCE_SHARE = 0.003  # or this share of the width, if that is more
_DAMAGED_QUANTILE = 0.4  # lines narrower than this quantile do not vote on the true width
_LONG_GAP = 4 * _SMOOTHING_LINES  # damaged lines in a row, from which one edge is followed alone
_STEEPEST_WANDER = 0.04  # px for each line of such a gap; an edge that strays more is damaged too


def robust_shifts(scan: Scan) -> Ints:
    """The shift in pixels that straightens each scan line. Lines off the board repeat the nearest."""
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
    tolerance = max(_WIDTH_TOLERANCE_PX, _WIDTH_TOLERANCE_SHARE * float(np.median(widths)))
    # Damage only narrows a board, so its true width is the commonest of the larger ones.
    larger = widths[widths >= np.quantile(widths, _DAMAGED_QUANTILE)]
    whole = np.abs(widths - commonest(larger, tolerance)) <= tolerance
    middle = np.interp(lines, lines[whole], (first + last)[whole] / 2)
    for gap in np.split(lines[~whole], np.flatnonzero(np.diff(lines[~whole]) > 1) + 1):
        if len(gap) < _LONG_GAP:
            continue
        ends = [line for line in (gap[0] - 1, gap[-1] + 1) if 0 <= line < len(lines)]
        wander = [edge[gap] - np.interp(gap, ends, edge[ends]) for edge in (first, last)]
        steadier = min(wander, key=lambda offsets: float(np.abs(offsets).mean()))
        if np.abs(steadier).max() < tolerance + _STEEPEST_WANDER * len(gap):
            middle[gap] += steadier
    # Count quick changes only as far as both edges share them, since a rough edge is not movement.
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
        current = round(value) if abs(value - current) > _HYSTERESIS else current
        steady.append(current)
    return np.array(steady)


@kernel
def _likeness(line: Array, template: Array, shift: int) -> float:
    """The correlation of a line, moved by `shift`, with a template three lines wide."""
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
            for attempt in range(_FAR_SEARCH + 1):
                guess, far = guesses[attempt], attempt == _FAR_SEARCH
                if far and best > _GOOD_MATCH * usual:
                    continue
                if not far and attempt > 0 and guess == before:  # already tried
                    continue
                reach = _FAR if far else _NEAR
                for trial in range(
                    max(guess - reach, 1 - width), min(guess + reach, width - 1) + 1
                ):
                    likeness = _likeness(line, template, trial) * (_FAR_DISCOUNT if far else 1.0)
                    if likeness > best:
                        best, shift = likeness, trial
            below = _likeness(line, template, shift - 1)
            here = _likeness(line, template, shift)
            above = _likeness(line, template, shift + 1)
            if here > max(below, above):
                fraction = (above - below) / (2 * (2 * here - below - above))
            usual += _MEMORY * (here - usual)
        followed[row] = shift + fraction
        for x in range(len(template)):
            template[x] *= np.float32(1 - _MEMORY)
        window = template[width + shift :]
        for x in range(width):
            window[x] += line[x]
