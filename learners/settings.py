"""Settings of the learners. The defaults are the `fast` preset's for the ant."""

from __future__ import annotations

from fractions import Fraction
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ..runs.schema import Count, NonNegative, Positive, PositiveShare, Section, Share, Whole, fixed

_Widths = Annotated[tuple[Count, ...], Field(min_length=1)]


class NetworkSettings(Section):
    on_policy: ClassVar[bool] = False  # it learns from the whole newest round, and from nothing older

    batch: Count = 128
    """Rows per update."""
    steps_per_update: Positive = 12
    """Environment steps for each update."""

    def owed(self, steps: int) -> int:
        """All the updates that are due once the network's first table has received so many steps."""
        return steps // Fraction(str(self.steps_per_update))


class ValueSettings(NetworkSettings):
    hidden: _Widths = (128, 128)
    """Widths of the hidden layers."""
    layer_norm: bool = True
    """Normalise the critics' hidden layers, without gain or bias."""
    normalise: bool = False
    """Standardise the inputs, and bring the reward's root mean square to `reward_scale`."""
    gamma: Share = 0.998
    """The discount."""
    loss: Literal["huber", "squared"] = "huber"
    """The critics' loss. Huber's heeds rare large errors too little where episodes end by a fall."""
    critic_lr: Positive = 1e-3
    """Adam's learning rate for the critics."""
    tau: PositiveShare = 0.02
    """How far the targets move at each of their updates."""
    reward: Literal["progress", "plain"] = "progress"
    """`progress` pays for getting nearer. `plain` is the task's reward, or minus the distance to a subgoal."""
    distance_cost: NonNegative = 0.005
    """With `progress`, each step also costs this much of the distance left, which sharpens the choice near a goal."""
    reward_scale: Positive = 1
    """Factor on the reward."""
    relabel: Share = 0.5
    """Share of rows that get another goal or subgoal."""


class TD3Settings(ValueSettings):
    action_in_second_layer: bool = False
    """The action enters the critics' second layer as well as their first."""
    actor_lr: Positive = 1e-3
    """Adam's learning rate for the actor."""
    refine_after: Whole = 0
    """Environment steps after which both learning rates drop to a fifth, or 0 for never."""
    pessimism: Share = 1
    """A target takes the lesser of the twin critics' values at 1, and their mean at 0."""
    policy_delay: Count = 2
    """Critic updates for each update of the actor and the targets."""
    target_noise: NonNegative = 0.1
    """σ of the noise on target actions, which lie within ±1."""
    target_noise_clip: NonNegative = 0.3
    """Bound on that noise."""
    saturation_penalty: NonNegative = 1e-3
    """Weight of the actor's mean squared output before its tanh."""
    noise: NonNegative = 0.2
    """σ of the exploration noise, on actions or subgoals within ±1."""


class FlatSettings(TD3Settings):
    discount_once: bool = False
    """Add up a window's rewards as they are and discount once, in place of once a step."""


class LowSettings(TD3Settings):
    gamma: Share = 0.95
    distance_cost: NonNegative = 0
    reward_scale: Positive = 5
    c_rew: Count = 3
    """Steps of reward in a target."""


class DecisionSettings(ValueSettings):
    steps_per_update: Positive = 24
    gamma: Share = 0.98
    tau: PositiveShare = 0.05
    gamma_steps: Whole = 10
    """A window of c steps is discounted once, by gamma^(c / gamma_steps), or by gamma if this is 0."""


class HighSettings(DecisionSettings, TD3Settings):
    actor_lr: Positive = 3e-4
    saturation_penalty: NonNegative = 1e-2
    noise: NonNegative = 0.3
    correction: bool = False
    """Replace each stored subgoal by the one that best explains the stored actions today."""


class ChooserSettings(DecisionSettings):
    epsilon: Share = 0.5
    """The chance that an option is picked at random while exploring."""


class PPOSettings(NetworkSettings):
    on_policy = True

    batch: Count = 512
    steps_per_update: Positive = 256
    """Environment steps for each update. A round is gone through `batch` / `steps_per_update` times."""
    hidden: _Widths = (128, 128)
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


class SupervisedSettings(NetworkSettings):
    steps_per_update: float = fixed(0)
    updates: Whole = 0
    """Updates in all."""
    lr: Positive = 3e-3
    """Adam's learning rate at the start. It falls to zero."""

    def owed(self, steps: int) -> int:
        return self.updates if steps else 0


class GeneratorSettings(SupervisedSettings):
    batch: Count = 64
    updates: Count = 1000
    hidden: _Widths = (64, 64)
    """Widths of the hidden layers."""


class ImitationSettings(SupervisedSettings):
    updates: Whole = 0
    """Updates of the controller on the demonstrations' actions, before PPO begins."""
