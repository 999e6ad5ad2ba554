"""Settings of the language agent's networks."""

from __future__ import annotations

from fractions import Fraction

from echelon.core.settings import Count, NonNegative, Positive, PositiveShare, Share, Whole
from echelon.learners.settings import (
    NetworkSettings,
    Schedule,
    Widths,
)


class PPOSettings(NetworkSettings):
    on_policy = True

    batch: Count = 512
    steps_per_update: Positive = 256
    """Environment steps for each update. A round is gone through `batch` / `steps_per_update` times."""
    hidden: Widths = (128, 128)
    """Widths of the hidden layers."""
    lr: Positive = 3e-3
    """Adam's learning rate at the start."""
    anneal_steps: Count = 2_000_000
    """The rate falls along a line that would reach zero after this many steps."""
    final_lr_share: Share = 0.05
    """It stops falling at this share of `lr`."""
    gamma: Share = 0.97
    """The discount."""
    gae_lambda: Share = 0.9
    """λ of the advantage estimate."""
    clip: PositiveShare = 0.2
    """How far a move's probability may change, as a share, before its row stops counting."""
    entropy: NonNegative = 0.02
    """Weight of the entropy bonus."""
    value_weight: NonNegative = 2
    """Weight of the value's squared error."""


class SupervisedSettings(Schedule):
    updates: Whole = 0
    """Updates in all."""
    lr: Positive = 3e-3
    """Adam's learning rate at the start. It falls to zero."""

    @property
    def pace(self) -> Fraction:
        return Fraction(0)

    def owed(self, steps: int) -> int:
        return self.updates if steps else 0


class GeneratorSettings(SupervisedSettings):
    batch: Count = 64
    updates: Count = 1000
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""


class ImitationSettings(SupervisedSettings):
    updates: Whole = 0
    """Updates of the controller on the demonstrations' actions, before PPO begins."""
