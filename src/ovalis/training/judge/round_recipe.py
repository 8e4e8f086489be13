"""How the judge of `round` is made from a finished finder."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from ovalis.api import Detector
from ovalis.detectors.likeness import LIKENESS_FILE
from ovalis.detectors.stages.judge import JUDGE_FILE
from ovalis.detectors.stages.patches import PatchReader
from ovalis.synthetic.cutouts import render_cutouts
from ovalis.synthetic.odd_holes import render_odd_holes
from ovalis.synthetic.scenes import render_hard_scene, render_scene
from ovalis.synthetic.tabletops import render_tabletop
from ovalis.synthetic.workpieces import render_workpiece
from ovalis.training.judge.cases import Pool, case_of_view, make_case
from ovalis.training.judge.pairs import likeness_rows
from ovalis.training.judge.trainer import before_judge, judge_rows, train_patch_network
from ovalis.training.judge.views import varied_view
from ovalis.training.judge.weighing import Rows, fit_perceptron
from ovalis.training.round_data import (
    LEFT_OUT,
    PHOTO_SETS,
    Renderer,
    read_materials,
    read_photographs,
)
from ovalis.training.schedule import Progress, Schedule

_SORTS: list[Renderer] = [
    render_scene,
    render_hard_scene,
    render_workpiece,
    render_cutouts,
    render_tabletop,
]
_SCENE_SHARE = 0.17  # of each sort of scene, beside the shares in `PHOTO_SETS`
_SCENE_SIDES = (256, 448)  # px
_SCENES = 1800  # of each sort
_VIEWS = 300  # of each set of photographs
_ZOOM = (0.55, 3.0)
_TILE_ZOOM = (1.0, 4.0)
_TILE_SIDE = 160  # px; smaller pictures are tiles
_PATCH_SCHEDULE = Schedule(steps=10_000, batch=16)
_FURTHER_SCHEDULE = Schedule(steps=7_000, batch=16, learning_rate=3e-3, seed=1)
_WEIGHED_EVERY = 5  # one case in this many is kept from the patch network, for the weights
_WEIGHING_STEPS = 3000
_LIKENESS_DECAY = 1e-4
_MOST_IN_SPARSE = 3  # objects in a case that was thinned


def train_round_judge(
    finder: Path,
    data: Path,
    out: Path,
    base: tuple[Path, Path] | None,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> None:
    """Write the patch network, the judge and the likeness weights into `out`.

    `base` is the folders of an earlier judge and of its finder. Without it, the sets in `LEFT_OUT`
    are not used. With it they are, and the weights also learn from how that model does on them:
    the only evidence of how kinds fare that are new.
    """
    left_out, detector = () if base else LEFT_OUT, before_judge(finder)
    sorts = [*_SORTS, render_odd_holes] if base else _SORTS
    names = [name for name in PHOTO_SETS if name not in left_out]
    pools = scene_pools(detector, data, left_out, sorts) + photograph_pools(detector, data, names)
    learnt = [
        p._replace(cases=[c for k, c in enumerate(p.cases) if k % _WEIGHED_EVERY]) for p in pools
    ]
    schedule = _FURTHER_SCHEDULE if base else _PATCH_SCHEDULE
    train_patch_network(learnt, schedule, out, base[0] if base else None, on_step)
    reader = PatchReader(out, 1)
    read = [(pool._replace(cases=pool.cases[::_WEIGHED_EVERY]), reader) for pool in pools]
    if base:
        reader, detector = PatchReader(base[0], 1), before_judge(base[1])
        read += [(pool, reader) for pool in photograph_pools(detector, data, LEFT_OUT)]
    fit_weights(read, out)


def fit_weights(read: list[tuple[Pool, PatchReader]], out: Path) -> None:
    """Write the judge and the likeness weights, from pools and the patch network for each."""
    rng = np.random.default_rng(0)
    read = [(_with_sparse_cases(pool, rng), reader) for pool, reader in read]
    judge = fit_perceptron(Rows.join([judge_rows(*pair) for pair in read]), _WEIGHING_STEPS, 0)
    judge.save(out / JUDGE_FILE)
    pairs = [
        rows
        for reader in dict.fromkeys(reader for _, reader in read)
        for rows in likeness_rows([pool for pool, own in read if own is reader], reader, judge, rng)
    ]
    fit_perceptron(Rows.join(pairs), _WEIGHING_STEPS, 0, _LIKENESS_DECAY).save(out / LIKENESS_FILE)


def scene_pools(
    finder: Detector, data: Path, left_out: Collection[str], sorts: Sequence[Renderer]
) -> list[Pool]:
    """A pool for each sort of scene."""
    materials, pools = read_materials(data, left_out), []
    for sort, render in enumerate(sorts):
        cases = []
        for number in range(_SCENES):
            rng = np.random.default_rng([len(left_out), sort, number])
            pixels, truth = render(rng, int(rng.integers(*_SCENE_SIDES)), *materials)
            cases.append(make_case(finder, pixels, truth, one_rim=False))
        pools.append(Pool(_SCENE_SHARE, list(filter(None, cases))))
    return pools


def photograph_pools(finder: Detector, data: Path, names: Collection[str]) -> list[Pool]:
    """Views of each of these `PHOTO_SETS`. A set where hardly anything is found gives no pool."""
    pools = []
    for number, name in enumerate(names):
        images, rng = read_photographs(data, name), np.random.default_rng([len(names), number])
        zoom = _TILE_ZOOM if max(images[0].pixels.shape) < _TILE_SIDE else _ZOOM
        order = np.resize(rng.permutation(len(images)), _VIEWS)
        views = (varied_view(images[index], zoom, rng) for index in order)
        cases = list(filter(None, (case_of_view(finder, view, one_rim=True) for view in views)))
        if len(cases) > _WEIGHED_EVERY:
            pools.append(Pool(PHOTO_SETS[name].share, cases, one_kind=name != "kinds/particles"))
    return pools


def _with_sparse_cases(pool: Pool, rng: np.random.Generator) -> Pool:
    filled = [case for case in pool.cases if case.real.any()]
    sparse = [case.thinned(int(rng.integers(_MOST_IN_SPARSE)) + 1, rng) for case in filled]
    return pool._replace(cases=[*pool.cases, *sparse])
