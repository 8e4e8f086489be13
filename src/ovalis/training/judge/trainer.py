"""Training a model's judge: first the patch network, then the weights that rest on its outputs."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from ovalis.api import Detector
from ovalis.detectors.stages.edge_fit import fit_edges
from ovalis.detectors.stages.evidence import gather_evidence
from ovalis.detectors.stages.patches import PATCH, PATCH_NETWORK_FILE, PatchReader
from ovalis.training.export import export_image_network, load_weights, restore, save_weights
from ovalis.training.judge.cases import Pool
from ovalis.training.judge.patch_network import Group, PatchNetwork, PatchObjective, draw_group
from ovalis.training.judge.weighing import Rows
from ovalis.training.loop import fit
from ovalis.training.schedule import Progress, Schedule

PATCH_WEIGHTS_FILE = "patches.npz"


def before_judge(folder: Path) -> Detector:
    """The model in a folder as far as its edge fit, which is what a judge is given."""
    detector = Detector(folder, threads=1)
    detector.stages = [fit_edges]
    return detector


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
        evidence = gather_evidence(case.found, case.appearance(reader), case.shape)
        parts.append(Rows(evidence[known], case.real[known], np.full(known.sum(), case.row_weight)))
    return Rows.join(parts).with_share(pool.share)
