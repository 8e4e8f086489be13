"""The one training loop: schedule, mixed precision, weight averaging, checkpoints and resume."""

import copy
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ovalis.errors import OvalisError
from ovalis.training.optimisers import make_optimisers
from ovalis.training.schedule import Progress, Schedule

Objective = TypeVar("Objective", bound=nn.Module)
_CHECKPOINT_SECONDS = 30.0
_AVERAGE_EVERY = 4  # steps
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.7  # the rate falls evenly over this last part of a run
_LAST_RATE = 0.02  # of the full one


def fit(
    objective: Objective,
    source: Callable[[np.random.Generator], Any],
    schedule: Schedule,
    checkpoint: Path | None = None,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> Objective:
    """Train a module that maps a list of samples to named losses; return its averaged copy.

    If `checkpoint` exists the run goes on from it. Each step's random numbers depend only on
    the seed and the step.
    """
    if not (schedule.steps or schedule.minutes):
        raise OvalisError("Training needs a number of steps or of minutes above 0")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    averaged = copy.deepcopy(objective).eval()
    optimisers = make_optimisers(
        objective,
        schedule.learning_rate,
        schedule.weight_decay,
        schedule.muon,
        schedule.output_boost,
    )
    parts: list[Any] = [objective, averaged, *optimisers]
    step, seconds = _restore(checkpoint, parts) if checkpoint and checkpoint.exists() else (0, 0.0)
    began, saved = time.monotonic() - seconds, time.monotonic()
    half_precision = torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))
    running: dict[str, float] = {}

    while (share := schedule.share_done(step, time.monotonic() - began)) < 1:
        rng = np.random.default_rng([schedule.seed, step])
        torch.default_generator.manual_seed(int(rng.integers(1 << 62)))
        with half_precision:
            losses = objective([source(rng) for _ in range(schedule.batch)])
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        norm = nn.utils.clip_grad_norm_(objective.parameters(), 5.0)
        if not math.isfinite(total.item() + norm.item()):
            kept = f" The last good checkpoint is {checkpoint}." if checkpoint and step else ""
            raise OvalisError(f"Training diverged at step {step}: the loss is not finite.{kept}")
        if checkpoint and (step == 0 or time.monotonic() - saved > _CHECKPOINT_SECONDS):
            # Saved before the update, when these weights are known to give a finite loss.
            _save(checkpoint, parts, step, time.monotonic() - began)
            saved = time.monotonic()
        rate = min((step + 1) / _WARM_UP_STEPS, 1)
        if schedule.decay:
            rate = min(rate, _LAST_RATE + (1 - share) / _DECAY_SHARE)
        with half_precision:  # Muon's matrix products
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate * optimiser.defaults["lr"]
                optimiser.step()
        objective.zero_grad()
        step += 1
        if step % _AVERAGE_EVERY == 0 or step < 50:
            _blend(averaged, objective, min(1.0, 25 * _AVERAGE_EVERY / step))
        for name, loss in losses.items():
            running[name] = 0.98 * running.get(name, loss.item()) + 0.02 * loss.item()
        on_step(Progress(step, share, running, averaged))
    if checkpoint:
        _save(checkpoint, parts, step, time.monotonic() - began)
    return averaged.cpu()


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


@torch.no_grad()
def _blend(averaged: nn.Module, current: nn.Module, share: float) -> None:
    for mean, value in zip(
        averaged.state_dict().values(), current.state_dict().values(), strict=True
    ):
        mean.copy_(mean.lerp(value, share) if mean.is_floating_point() else value)


def _save(path: Path, parts: list[Any], step: int, seconds: float) -> None:
    unfinished = path.with_suffix(".part")
    states = [part.state_dict() for part in parts]
    torch.save({"states": states, "step": step, "seconds": seconds}, unfinished)
    unfinished.replace(path)


def _restore(path: Path, parts: list[Any]) -> tuple[int, float]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
    except Exception as error:
        raise OvalisError(f"{path} is damaged or belongs to another kind of run") from error
    return saved["step"], saved["seconds"]
