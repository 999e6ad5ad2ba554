"""Settings of the learners. The defaults are the `fast` preset's."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from ..runs.schema import Count, NonNegative, Positive, PositiveShare, Section, Share


class TD3Settings(Section):
    hidden: Annotated[tuple[Count, ...], Field(min_length=1)] = (128, 128)
    """Widths of the hidden layers of the actor and the critics."""
    layer_norm: bool = True
    """Normalise the critics' hidden layers, without gain or bias."""
    action_in_second_layer: bool = False
    """The action enters the critics' second layer as well as their first."""
    batch: Count = 128
    """Rows per update."""
    steps_per_update: Positive = 8
    """Environment steps for each update."""
    gamma: Share = 0.98
    """Discount: per step, or per window for a high level."""
    actor_lr: Positive = 3e-4
    """Adam's learning rate for the actor."""
    critic_lr: Positive = 1e-3
    """Adam's learning rate for the critics."""
    tau: PositiveShare = 0.02
    """How far the targets move at each actor update."""
    policy_delay: Count = 2
    """Critic updates for each actor update."""
    target_noise: NonNegative = 0.1
    """σ of the noise on target actions, for actions within ±1."""
    target_noise_clip: NonNegative = 0.3
    """Bound on that noise."""
    saturation_penalty: NonNegative = 1e-3
    """Weight of the actor's mean squared output before its tanh."""
    noise: NonNegative = 0.1
    """σ of the exploration noise, for actions or subgoals within ±1."""
    reward: Literal["progress", "distance"] = "progress"
    """`progress` pays for getting nearer to the goal or subgoal, and `distance` pays minus the distance."""
    reward_scale: Positive = 1
    """Factor on the reward."""
    relabel: Share = 0.5
    """Share of rows whose goal or subgoal is replaced by a uniform draw."""


class LowSettings(TD3Settings):
    reward_scale: Positive = 5
    """Factor on the reward."""
    n: Count = 1
    action_range: PositiveShare = 1


class HighSettings(TD3Settings):
    steps_per_update: Positive = 32
    gamma: Share = 0.97
    saturation_penalty: NonNegative = 1e-2
    noise: NonNegative = 0.3
    correction: bool = False
    """Relabel each stored subgoal with the one that best explains the stored actions today."""
