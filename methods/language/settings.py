"""Settings of the language agent's networks."""

from fractions import Fraction

from echelon.core.settings import Count, Positive, Whole
from echelon.learners.algorithms.ppo_settings import PPOSettings
from echelon.learners.settings import NetworkSettings, Schedule, Widths


class ControllerSettings(NetworkSettings):
    """The controller, which PPO trains."""

    on_policy = True

    batch: Count = 512
    steps_per_update: Positive = 256
    """Environment steps for each update. A round is gone through `batch` / `steps_per_update` times."""
    hidden: Widths = (128, 128)
    """Widths of the hidden layers."""
    algorithm: PPOSettings = PPOSettings()


class SupervisedSettings(Schedule):
    """A network that does all of its updates at once, as soon as its first table has been filled."""

    updates: Whole = 0
    """Updates in all."""
    lr: Positive = 3e-3
    """Adam's learning rate at the start. It falls to zero."""

    @property
    def steps_between_updates(self) -> Fraction:
        return Fraction(0)

    def updates_due(self, steps: int) -> int:
        return self.updates if steps and not self.frozen else 0


class GeneratorSettings(SupervisedSettings):
    """The generator, which learns the demonstrations' instructions."""

    batch: Count = 64
    updates: Count = 1000
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""


class ImitationSettings(SupervisedSettings):
    """Behaviour cloning, as a warm start for the controller."""

    updates: Whole = 0
    """Updates of the controller on the demonstrations' actions, before PPO begins."""
