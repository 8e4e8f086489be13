import cv2
import numpy as np
import pytest

from ovalis import OvalisError
from ovalis.detectors.board_view import view_board
from ovalis.lumber import align
from ovalis.lumber.paper_shifts import paper_shifts
from ovalis.synthetic.lumber import raw_scan

MARGIN = 60


def literal_shifts(lines, n, p, k, reach):
    done, shifts, places = [lines[0].astype(float)], [0], np.arange(lines.shape[1])
    for i in range(1, len(lines)):
        options = {
            s: lines[i][(places - s).clip(0, len(places) - 1)].astype(float)
            for s in sorted(range(-reach, reach + 1), key=abs)
        }
        cost = {
            s: sum(
                np.linalg.norm(line - done[j], k) / (i - j) ** p for j in range(max(0, i - n), i)
            )
            for s, line in options.items()
        }
        shifts.append(min(cost, key=cost.get))
        done.append(options[shifts[-1]])
    return shifts


def error(shifts, offsets):
    left = shifts[MARGIN:-MARGIN] + offsets
    return np.abs(left - np.median(left)).mean()


@pytest.mark.parametrize(("n", "p", "k"), [(100, 1, 2), (7, 0, 1), (20, 2, 3)])
def test_equation_1_exactly(board, rng, n, p, k):
    scan = raw_scan(board[1][1][0], rng, 20, 5)[0][:, 10:130, 1]
    lines = np.ascontiguousarray(scan.T) + rng.integers(0, 20, scan.T.shape, np.uint8)
    assert paper_shifts(lines, n, p, k, 9).tolist() == literal_shifts(lines, n, p, k, 9)


def test_dark_notches_wane_a_crack_and_debris_fool_only_the_baseline(board, rng):
    face = board[1][0][0].copy()
    for x in (200, 700):
        cv2.ellipse(face, (x, 0), (70, 60), 0, 0, 360, (16, 20, 22), -1)
    cv2.fillPoly(face, [np.array([(900, 560), (1400, 560), (1400, 520)])], (30, 26, 20))
    cv2.line(face, (0, 250), (600, 270), (10, 10, 10), 4)
    scan, offsets = raw_scan(face, rng)
    scan[5:12, 400:420] = 200
    assert error(align(scan).shifts, offsets) < 1
    assert error(align(scan, "threshold").shifts, offsets) > 3


@pytest.mark.parametrize("method", ["robust", "paper", "threshold"])
def test_either_direction_colour_and_depth(board, rng, method):
    scan, offsets = raw_scan(board[1][3][0][:, 100:500], rng)
    deep = scan.astype(np.uint16) * 257
    across, down = align(deep, method), align(deep.swapaxes(0, 1), method)
    assert (across.horizontal, down.horizontal, across.pixels.dtype) == (True, False, np.uint16)
    assert np.array_equal(across.pixels, down.pixels.swapaxes(0, 1))
    shift = across.shifts[200]
    assert np.array_equal(across.pixels[70 + shift : 200 + shift, 200], deep[70:200, 200])
    assert method != "robust" or error(across.shifts, offsets) < 0.5


@pytest.mark.parametrize("face", [0, 1])
@pytest.mark.parametrize(("margin", "bumpiness"), [(20, 6), (60, 40), (300, 30)])
@pytest.mark.parametrize("ends_in_view", [True, False])
def test_the_direction_of_a_raw_scan(board, rng, face, margin, bumpiness, ends_in_view):
    scan = raw_scan(board[1][face][0], rng, margin, bumpiness)[0]
    scan = scan if ends_in_view else scan[:, margin:-margin]
    for pixels, horizontal in ((scan, True), (scan.swapaxes(0, 1), False)):
        assert view_board(np.ascontiguousarray(pixels)).horizontal == horizontal
        assert align(pixels, "threshold").horizontal == horizontal


def test_a_bright_belt(board, rng):
    scan, offsets = raw_scan(board[1][0][0], rng)
    assert (
        error(
            align(
                np.where(scan.max(axis=2, keepdims=True) < 45, 250, scan * 0.8).astype(np.uint8)
            ).shifts,
            offsets,
        )
        < 0.5
    )


def test_a_straight_scan_stays_straight(board, rng):
    scan = raw_scan(board[1][0][0], rng, bumpiness=0)[0]
    assert np.array_equal(align(scan).pixels, scan)


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (20, 5), (240, 3)])
def test_an_empty_belt(rng, level, noise):
    with pytest.raises(OvalisError, match="no board"):
        align(rng.normal(level, noise, (300, 900)).clip(0, 255).astype(np.uint8))
