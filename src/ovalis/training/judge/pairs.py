"""Outlines beside examples, from which the likeness weights are learnt."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ovalis.arrays import Bools
from ovalis.detectors.likeness import Traits, pair_evidence
from ovalis.detectors.stages.evidence import gather_evidence
from ovalis.detectors.stages.patches import PatchReader
from ovalis.detectors.stages.perceptron import Perceptron
from ovalis.training.judge.cases import Case, Pool
from ovalis.training.judge.weighing import Rows

_EXAMPLES_A_CASE = 3
_ONE_KIND_WEIGHT = 3  # users' pictures hold one kind more often than rendered scenes do
_ALIKE_WEIGHT = 1.8  # and new kinds vary more than those that the looks were learnt on
_EXACT = 0.5  # an exactness above this is a machined part's
_OPPOSITE = -0.5  # a product of two polarities below this tells two sorts apart

# Shares of the examples.
_ELSEWHERE_SHARE = 0.3  # which are taken to come from another picture
_STRANGERS_SHARE = 0.3
_TWINS_SHARE = 0.6
_ONLY_TWINS_SHARE = 0.8  # of those from another picture: a plate with no hole of the wanted size
_NEGATIVES_SHARE = 0.25

# In log diameter.
_DOUBTFUL_GAP = 0.33
_OTHER_SORT_GAP = 0.5
_EXACT_SPREAD = 0.03
_TWIN_STEPS = (0.14, 0.7)


class _Choice(NamedTuple):
    """The outlines of a picture, which of them are like an example, and for which that is known."""

    found: Traits
    alike: Bools
    known: Bools

    def only(self, rows: Bools) -> "_Choice":
        return _Choice(self.found.take(rows), self.alike[rows], self.known[rows])

    def with_unlike(self, added: Traits) -> "_Choice":
        unlike = np.ones(len(added.size), bool)
        joined = Traits.join([self.found, added])
        return _Choice(joined, np.append(self.alike, ~unlike), np.append(self.known, unlike))


def likeness_rows(
    pools: Sequence[Pool], reader: PatchReader, judge: Perceptron, rng: np.random.Generator
) -> Iterator[Rows]:
    """For each pool with objects, the evidence on its outlines and whether they are alike."""
    traits = [[traits_of(case, reader, judge) for case in pool.cases] for pool in pools]
    for pool, own in zip(pools, traits, strict=True):
        # A pool of one kind has nothing real that is unlike, so the others lend it their objects.
        strangers = [
            each.take(case.real)
            for other, theirs in zip(pools, traits, strict=True)
            if other.one_kind and other is not pool
            for case, each in zip(other.cases, theirs, strict=True)
            if case.real.any()
        ]
        if parts := list(_example_rows(pool, own, strangers, rng)):
            yield Rows.join(parts).with_share(
                pool.share * (_ONE_KIND_WEIGHT if pool.one_kind else 1)
            )


def traits_of(case: Case, reader: PatchReader, judge: Perceptron) -> Traits:
    """The traits of a case's outlines, with the scores that the judge gives them."""
    seen = case.appearance(reader)
    judged = case.found.with_columns(score=judge(gather_evidence(case.found, seen, case.shape)))
    return Traits.of(judged, seen, case.brightness)


def _example_rows(
    pool: Pool, traits: Sequence[Traits], strangers: Sequence[Traits], rng: np.random.Generator
) -> Iterator[Rows]:
    for case, own in zip(pool.cases, traits, strict=True):
        for row in rng.permutation(np.flatnonzero(case.real))[:_EXAMPLES_A_CASE]:
            example, elsewhere = own.take(slice(row, row + 1)), rng.random() < _ELSEWHERE_SHARE
            shown, choice = case, _Choice(own, *case.alike(np.arange(len(case.found)), row))
            if elsewhere and pool.one_kind:
                shown = pool.cases[other := int(rng.integers(len(traits)))]
                choice = _Choice(traits[other], shown.real, shown.real | shown.false)
            elif elsewhere:
                example = example._replace(size=example.size + rng.normal(0, 0.02))
            if pool.one_kind:
                choice = _as_a_user_sorts(choice, example)
            if pool.one_kind and rng.random() < _STRANGERS_SHARE:
                added = strangers[int(rng.integers(len(strangers)))]
                rows = rng.permutation(len(added.size))[: choice.alike.sum() + 1]
                choice = choice.with_unlike(added.take(rows))
            if not pool.one_kind and rng.random() < _TWINS_SHARE:
                choice = _with_twins(choice, example, rng)
                if elsewhere and example.exactness[0] > _EXACT and rng.random() < _ONLY_TWINS_SHARE:
                    choice = choice.only(np.abs(choice.found.size - example.size) > _TWIN_STEPS[0])
            if not len(choice.alike):
                continue
            if not pool.one_kind and rng.random() < _NEGATIVES_SHARE:
                choice = _with_negatives(choice, example)
            opposite = choice.found.polarity * example.polarity < _OPPOSITE
            choice = choice._replace(alike=choice.alike & ~opposite)
            evidence = pair_evidence(choice.found, example, not elsewhere)
            weight = shown.row_weight * np.where(choice.alike, _ALIKE_WEIGHT, 1)
            yield Rows(evidence[choice.known], choice.alike[choice.known], weight[choice.known])


def _with_twins(choice: _Choice, example: Traits, rng: np.random.Generator) -> _Choice:
    """If the like objects are of exactly one size, add some of another, as a drilled plate has."""
    like = choice.found.take(choice.alike)
    if example.exactness[0] > _EXACT:
        like = Traits.join([like, example])
    elif len(like.size) < 2:
        return choice
    if like.size.std() > _EXACT_SPREAD:
        return choice
    twins = like.take(rng.integers(len(like.size), size=rng.integers(1, 2 * len(like.size))))
    step = rng.choice([-1, 1]) * np.exp(rng.uniform(*np.log(_TWIN_STEPS)))
    return choice.with_unlike(twins._replace(size=twins.size + step))


def _with_negatives(choice: _Choice, example: Traits) -> _Choice:
    """Add the like objects again, bright for dark, where that is a plain difference."""
    like = choice.found.take(choice.alike & (choice.found.polarity * example.polarity > -_OPPOSITE))
    return choice.with_unlike(like._replace(polarity=-like.polarity))


def _as_a_user_sorts(choice: _Choice, example: Traits) -> _Choice:
    """A set calls all its objects one kind. Who points at a small one does not mean them all."""
    found, alike, known = choice
    sizes = np.sort(np.append(found.size[alike], example.size))
    gaps, own = np.diff(sizes), np.searchsorted(sizes, example.size[0])
    # For each size, the widest gap in the run of sizes that leads to it from the example's.
    downward = np.maximum.accumulate(gaps[:own][::-1])[::-1]
    widest = np.concatenate([downward, [0], np.maximum.accumulate(gaps[own:])])
    gap = np.interp(found.size, sizes, widest)
    if not (known & alike & (gap < _DOUBTFUL_GAP)).any():  # it has no fellow of its own size
        gap[:] = 0
    alike = alike & (gap < _OTHER_SORT_GAP)
    return _Choice(found, alike, known & ~(alike & (gap > _DOUBTFUL_GAP)))
