"""How long a training run goes, and how far it has come. This needs no torch."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Schedule:
    """A run ends after `steps` or `minutes`, whichever is first. Only `steps` repeats exactly."""

    steps: int | None = None
    minutes: float | None = None
    batch: int = 32
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    muon: bool = True
    output_boost: float = 1.0
    """The factor on the rate of the layers that Muon does not take, new outputs among them."""
    decay: bool = True
    """Whether the rate falls towards the end. A run that another goes on from need not."""
    seed: int = 0

    def share_done(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearer."""
        by_steps = step / self.steps if self.steps else 0.0
        return max(by_steps, seconds / (60 * self.minutes) if self.minutes else 0.0)


@dataclass(frozen=True)
class Progress:
    """What `on_step` is told after each step."""

    step: int
    share_done: float
    losses: dict[str, float]
    """Running means."""
    averaged: Any
    """The objective with averaged weights, in evaluation mode."""
