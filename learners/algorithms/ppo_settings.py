"""PPO's settings, apart from the algorithm, so that reading them does not load torch."""

from __future__ import annotations

from echelon.core.settings import Count, NonNegative, Positive, PositiveShare, Section, Share


class PPOSettings(Section):
    """PPO with the clipped objective."""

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
