"""Scoring detections against labels."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ovalis.api import Detector
from ovalis.arrays import Array, Bools, Floats, Ints
from ovalis.errors import OvalisError
from ovalis.geometry import Ellipses
from ovalis.geometry.overlap import overlapping_pairs
from ovalis.geometry.rims import Rims, number_objects, select_rims
from ovalis.io.sets import LabelledImage, read_set
from ovalis.io.splits import for_scoring
from ovalis.parallel import MOST_THREADS, core_count, map_ahead

LOWEST_SCORE = 0.1
"""Detections down to this score go into AP and into the choice of a threshold."""
_IGNORED_IOU = 0.3  # a detection that overlaps an `ignore` row by this much is excused
_ELONGATED = 1.2  # a rounder label has no angle to speak of
_OTHER_RIM_RATIOS = (1.2, 8)  # the sizes of two rims of one object are between these factors apart
_THRESHOLD_BLUR = 0.03  # F1 is smoothed over this much score before its peak is taken


@dataclass(frozen=True)
class Rules:
    """What counts as a hit and as a false alarm."""

    iou: float = 0.5
    rims: Rims = "all"
    excuse_other_rims: bool = False
    """For sets that label one rim of each object: its other rims are not false alarms."""

    def __post_init__(self) -> None:
        if not 0 < self.iou <= 1:
            raise OvalisError(f"The IoU must be above 0 and at most 1, not {self.iou:g}")


@dataclass(frozen=True)
class Matching:
    """Rows of the hits in `found` and in `truth`, their IoU, and which found rows are false."""

    found: Ints
    truth: Ints
    iou: Floats
    false: Bools


Pair = tuple[Ellipses, Ellipses]
"""One image's detections and its labels."""


def match(found: Ellipses, truth: Ellipses, rules: Rules, by_score: bool = False) -> Matching:
    """One to one, whatever the class: best overlap first or, for AP, best score first."""
    i, j, overlap = overlapping_pairs(found.params, truth.params)
    ignored = _ignored(truth)[j]
    order = np.lexsort((-overlap, -found.score[i] * by_score))
    used, taken, hits = set(), set(), []
    for k in order[((overlap >= rules.iou) & ~ignored)[order]].tolist():
        if i[k] not in used and j[k] not in taken:
            used.add(i[k])
            taken.add(j[k])
            hits.append(k)
    excused = ignored & (overlap >= _IGNORED_IOU)
    if rules.excuse_other_rims:
        small, large = np.sort([found.diameter[i], truth.diameter[j]], axis=0)
        gap = np.hypot(found.cx[i] - truth.cx[j], found.cy[i] - truth.cy[j])
        least, most = _OTHER_RIM_RATIOS
        excused |= (gap < small / 4) & (large > least * small) & (large < most * small)
    false = np.ones(len(found), bool)
    false[i[hits]] = false[i[excused]] = False
    return Matching(i[hits], j[hits], overlap[hits], false)


def detect_all(detector: Detector, images: Iterable[LabelledImage], at_once: int = 1) -> list[Pair]:
    """Run once at a low threshold, so that any higher one can be scored."""
    lowest = min(LOWEST_SCORE, detector.card.threshold)

    def pair(image: LabelledImage) -> Pair:
        return detector(image.read(), threshold=lowest), image.ellipses

    return list(map_ahead(pair, images, at_once))


def score(
    pairs: Sequence[Pair], threshold: float = 0.0, rules: Rules = Rules()
) -> dict[str, float]:
    """The figures at a threshold. Those that need a hit are left out if there is none."""
    kept = [
        (_chosen_rims(found[found.score >= threshold], rules), _chosen_rims(truth, rules))
        for found, truth in pairs
    ]
    matchings = [match(found, truth, rules) for found, truth in kept]
    hits = np.array([len(m.found) for m in matchings])
    claimed = hits + [m.false.sum() for m in matchings]
    true = np.array([(~_ignored(truth)).sum() for _, truth in kept])
    busy = claimed + true > 0
    _, precision, recall = _curve(pairs, rules)
    figures = {
        "precision": hits.sum() / max(1, claimed.sum()),
        "recall": hits.sum() / max(1, true.sum()),
        "f1": 2 * hits.sum() / max(1, (claimed + true).sum()),
        "f1_per_image": np.mean(2 * hits[busy] / (claimed + true)[busy]) if busy.any() else 0.0,
        "ap": np.diff(recall, prepend=0) @ np.maximum.accumulate(precision[::-1])[::-1],
        "count_error": np.abs(claimed - true).sum() / max(1, true.sum()),
        "false_alarms": (claimed - hits).sum(),
    }
    if hits.any():
        overlaps = np.concatenate([m.iou for m in matchings])
        figures |= {"iou_of_hits": overlaps.mean(), "iou_per_object": overlaps.sum() / true.sum()}
        figures |= _errors(
            Ellipses.concatenate(f[m.found] for (f, _), m in zip(kept, matchings, strict=True)),
            Ellipses.concatenate(t[m.truth] for (_, t), m in zip(kept, matchings, strict=True)),
        )
    return {name: round(float(value), 4) for name, value in figures.items()}


def evaluate(
    labels: str | os.PathLike[str] | Iterable[LabelledImage],
    model: str | os.PathLike[str] | Detector = "round",
    *,
    iou: float = 0.5,
    rims: Rims = "all",
    excuse_other_rims: bool = False,
) -> dict[str, float]:
    """Score a model against a labelled set, at the model's own threshold.

    Args:
        labels: a set's folder or label file, or the images that `read_set` gives. Of a set with
            splits, the validation split is scored.
        model: the name of a shipped model, a model's folder, or a `Detector`.
        iou: the least overlap of a hit, from 0 to 1.
        rims: score "all" outlines, or each object's "inner" or "outer" one, labels and detections alike.
        excuse_other_rims: the set labels one rim of each object, so its others are no false alarms.

    Returns:
        The figures by name, such as `f1`, `count_error` and `centre_rms` (in pixels). On a set with
        nothing to find, only `false_alarms` says anything, and the scores are 0.

    Example:
        >>> evaluate("parts/", "my-model")["f1"]  # doctest: +SKIP
        0.97
    """
    rules = Rules(iou, rims, excuse_other_rims)
    # An image for each core is faster than all cores on each image.
    at_once = 1 if isinstance(model, Detector) else min(core_count(), MOST_THREADS)
    detector = model if isinstance(model, Detector) else Detector(model, core_count() // at_once)
    images = for_scoring(read_set(labels)) if isinstance(labels, str | os.PathLike) else labels
    figures = score(detect_all(detector, images, at_once), detector.card.threshold, rules)
    if len(detector.card.classes) == 1:
        figures.pop("class_accuracy", None)
    return figures


def best_threshold(groups: Sequence[tuple[Sequence[Pair], Rules]]) -> float:
    """The threshold with the best mean F1 over groups of images, from the middle of a plateau."""
    thresholds = np.arange(LOWEST_SCORE, 0.95, 0.01)
    f1 = np.zeros(len(thresholds))
    for pairs, rules in groups:
        scores, precision, recall = _curve(pairs, rules)
        curve = np.append(0, 2 * precision * recall / np.maximum(precision + recall, 1e-12))
        f1 += curve[np.searchsorted(-scores, -thresholds, side="right")]
    offsets = np.subtract.outer(thresholds, thresholds)
    blur = np.exp(-((offsets / _THRESHOLD_BLUR) ** 2) / 2)
    smooth = blur @ f1 / blur.sum(axis=1)
    return round(float(np.median(thresholds[smooth >= smooth.max() - 5e-4])), 2)


def _chosen_rims(rows: Ellipses, rules: Rules) -> Ellipses:
    """Detections or labels, grouped into objects afresh, with the rims that the rules score."""
    if rules.rims == "all":
        return rows
    return select_rims(number_objects(rows, group_rims=True), rules.rims)


def _ignored(truth: Ellipses) -> Bools:
    return truth.columns.get("ignore", np.zeros(len(truth))).astype(bool)


def _curve(pairs: Sequence[Pair], rules: Rules) -> tuple[Floats, Floats, Floats]:
    """Falling scores, and the precision and recall down to each."""
    hit_scores, false_scores, true = [], [], 0
    for found, truth in pairs:
        truth = _chosen_rims(truth, rules)
        matching = match(found, truth, rules, by_score=True)
        false = matching.false
        if rules.rims != "all" and "object" in found.columns:  # one verdict for each object
            number = found.columns["object"]
            false = false & ~np.isin(number, number[matching.found])
            false &= np.isin(found.score, select_rims(found, rules.rims).score)
        hit_scores.append(found.score[matching.found])
        false_scores.append(found.score[false])
        true += int((~_ignored(truth)).sum())
    scores = np.concatenate(hit_scores + false_scores)
    order = np.argsort(-scores, kind="stable")
    hits = np.cumsum(order < sum(map(len, hit_scores)))
    return scores[order], hits / np.arange(1, len(hits) + 1), hits / max(1, true)


def _errors(found: Ellipses, truth: Ellipses) -> dict[str, Array]:
    radius = (found.diameter - truth.diameter) / 2
    errors = {
        "centre_rms": np.sqrt(np.mean((found.cx - truth.cx) ** 2 + (found.cy - truth.cy) ** 2)),
        "radius_rms": np.sqrt(np.mean(radius**2)),
        "radius_bias": radius.mean(),
        "class_accuracy": np.mean(np.char.lower(found.label) == np.char.lower(truth.label)),
    }
    elongated = truth.a > _ELONGATED * truth.b
    if elongated.any():
        turn = (found.theta - truth.theta + np.pi / 2) % np.pi - np.pi / 2
        errors["angle_error_deg"] = np.degrees(np.abs(turn[elongated]).mean())
    return errors
