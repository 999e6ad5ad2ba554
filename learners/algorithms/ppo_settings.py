"""PPO's settings, apart from the algorithm, so that reading them does not load torch."""

from typing import Literal

from echelon.core.settings import Count, NonNegative, Positive, PositiveShare, Section, Share
from echelon.learners.settings import NetworkSettings, Widths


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
    """How far an action's probability may change, as a share, before its row stops counting."""
    entropy: NonNegative = 0.02
    """Weight of the entropy bonus."""
    value_weight: NonNegative = 2
    """Weight of the value's squared error."""


class PPOAgentSettings(NetworkSettings):
    """An actor and a critic that PPO trains on a task's reward."""

    on_policy = True

    batch: Count = 128
    steps_per_update: Positive = 12.8
    """Environment steps for each update. A round is gone through `batch` / `steps_per_update` times."""
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    normalise: bool = True
    """Standardise the inputs and the critic's targets by running statistics."""
    algorithm: PPOSettings = PPOSettings(
        lr=1e-3, anneal_steps=100_000, final_lr_share=0.2, gamma=0.99, gae_lambda=0.9, entropy=0.01, value_weight=0.5
    )
    max_grad_norm: Positive = 0.5
    """A longer gradient is shortened to this."""
    initial_std: Positive = 0.6
    """σ of continuous actions, which lie within ±1, at the start. It is learned."""
    reward: Literal["progress", "plain"] = "progress"
    """`progress` pays for getting nearer to the goal. `plain` is the task's reward."""
