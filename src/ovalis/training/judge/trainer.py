"""Training a model's judge: first the patch network, then the weights that rest on its outputs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ovalis.detectors.likeness import Traits, pair_evidence
from ovalis.detectors.stages.evidence import gather_evidence
from ovalis.detectors.stages.patches import PATCH, PATCH_NETWORK_FILE, Appearance, PatchReader
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.training.export import export_image_network, load_weights, restore, save_weights
from ovalis.training.judge.cases import Case
from ovalis.training.judge.patch_network import Group, PatchNetwork, PatchObjective, draw_group
from ovalis.training.judge.weighing import Rows
from ovalis.training.loop import fit
from ovalis.training.schedule import Progress, Schedule

PATCH_WEIGHTS_FILE = "patches.npz"
_EXAMPLES_A_CASE = 3
_CROWDING = 0.75  # a picture's N outlines each weigh N to minus this, since F1 is judged by picture
_ELSEWHERE_SHARE = 0.3  # of examples, which are taken to come from another picture


class Pool(NamedTuple):
    """Cases of one origin, and their share of the training."""

    share: float
    cases: Sequence[Case]
    one_kind: bool = False
    """Whether all its pictures show one kind of object, so that an example serves for any."""


def train_patch_network(
    pools: Sequence[Pool],
    schedule: Schedule,
    out: Path,
    start: Path | None = None,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> None:
    """Train from nothing or from the model in `start`, and write the network into `out`."""
    torch.manual_seed(schedule.seed)
    network = PatchNetwork()
    if start:
        restore(network, load_weights(start, PATCH_WEIGHTS_FILE), start)
    cases = [case for pool in pools for case in pool.cases]
    limits = np.cumsum([pool.share / len(pool.cases) for pool in pools for _ in pool.cases])

    def draw(rng: np.random.Generator) -> Group:
        return draw_group(cases[int(np.searchsorted(limits, rng.uniform(0, limits[-1])))], rng)

    trained = fit(PatchObjective(network), draw, schedule, on_step=on_step).network
    rng = np.random.default_rng(0)
    examples = [np.ascontiguousarray(draw(rng).patches).reshape(-1, PATCH, 3) for _ in range(64)]
    export_image_network(trained, out / PATCH_NETWORK_FILE, examples)
    save_weights(trained, out, PATCH_WEIGHTS_FILE)


def judge_rows(pool: Pool, reader: PatchReader) -> Rows:
    """The evidence on each outline of a pool, and whether it is real."""
    parts = []
    for case in pool.cases:
        known = case.real | case.false
        evidence = gather_evidence(case.found, _appearance(case, reader), case.shape)
        parts.append(Rows(evidence[known], case.real[known], _weights(case, known.sum())))
    return _with_share(Rows.join(parts), pool.share)


def likeness_rows(
    pool: Pool, reader: PatchReader, judge: Perceptron, rng: np.random.Generator
) -> Rows | None:
    """The evidence on outlines beside examples, and whether they are alike. None with no objects."""
    traits = []
    for case in pool.cases:
        seen = _appearance(case, reader)
        judged = case.found.with_columns(score=judge(gather_evidence(case.found, seen, case.shape)))
        traits.append(Traits.of(judged, seen, case.brightness))
    parts = list(_example_rows(pool, traits, rng))
    return _with_share(Rows.join(parts), pool.share) if parts else None


def _example_rows(pool: Pool, traits: Sequence[Traits], rng: np.random.Generator) -> Iterator[Rows]:
    for case, own in zip(pool.cases, traits, strict=True):
        for row in rng.permutation(np.flatnonzero(case.real))[:_EXAMPLES_A_CASE]:
            example, elsewhere = own.take(slice(row, row + 1)), rng.random() < _ELSEWHERE_SHARE
            if elsewhere and pool.one_kind:
                other = int(rng.integers(len(traits)))
                shown, found = pool.cases[other], traits[other]
                alike, known = shown.real, shown.real | shown.false
            else:
                shown, found = case, own
                alike, known = case.alike(np.arange(len(case.found)), row)
                example = example._replace(size=example.size + elsewhere * rng.normal(0, 0.05))
            evidence = pair_evidence(found, example, not elsewhere)
            yield Rows(evidence[known], alike[known], _weights(shown, known.sum()))


def _appearance(case: Case, reader: PatchReader) -> Appearance:
    outputs = reader.read(case.patches)
    return Appearance(outputs[:, 0].astype(np.float64), outputs[:, 1:], case.contrast)


def _weights(case: Case, rows: int) -> np.ndarray:
    return np.full(rows, (case.real.sum() + case.false.sum() / 4 + 3) ** -_CROWDING)


def _with_share(rows: Rows, share: float) -> Rows:
    return rows._replace(weight=rows.weight * share / max(rows.weight.sum(), 1e-9))
