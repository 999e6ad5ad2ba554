"""Behaviours: the ways in which networks are turned into actions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import State
from echelon.policies.grid import Sketch
from echelon.policies.mlp import Weights

# A function of the step's number in the episode and of the state of n environments. It returns the columns [n, ...]
# to store: `action`, `decision` unless every step is one, and any others.
Act = Callable[[int, State], Mapping[str, Array]]


class Mode(Enum):
    """Why episodes are played: to fill replay before learning starts, to train, or to evaluate."""

    WARM_UP = "warm-up"
    EXPLORE = "explore"
    EVALUATE = "evaluate"


class Aim(NamedTuple):
    """A level's subgoal in n environments, in the coordinates of its subgoal space."""

    place: Array  # [n, d], which the subgoal points at
    position: Array  # [n, d], where the agent is


@dataclass(frozen=True)
class Start:
    """What a behaviour has when a batch of episodes begins."""

    weights: Weights
    mode: Mode
    rng: np.random.Generator  # its only source of randomness
    episodes: range  # one number for each environment. Across an evaluation they count up from 0
    live: Array | None = None  # [n], which episodes have not ended. The lane keeps it current
    aims: dict[str, Aim] | None = None  # if given, each level that sets subgoals keeps its own here, from the top down
    pretrained: frozenset[str] = frozenset()  # the networks that began with another run's weights
    sketches: list[Sketch] | None = None  # if given, a planner adds its first episode's map at each step, for a video

    def mode_of(self, network: str) -> Mode:
        """Returns the mode in which one network acts. A pretrained one skips the warm-up, and explores as usual."""
        return Mode.EXPLORE if self.mode is Mode.WARM_UP and network in self.pretrained else self.mode

    def period(self, exploring: int, evaluating: int | None) -> int:
        """Returns the steps between decisions in this mode. Without a period for `evaluating`, it is the other."""
        return evaluating if evaluating and self.mode is Mode.EVALUATE else exploring

    def playing(self) -> Array:
        """Returns the environments whose episodes go on, so that a behaviour can skip the work of the others."""
        return np.arange(len(self.episodes)) if self.live is None else np.flatnonzero(self.live)


class Behaviour(Protocol):
    """A way of acting. What it remembers within an episode belongs in the function that `begin` returns."""

    def begin(self, start: Start) -> Act:
        """Returns the function that acts in a new batch of episodes."""


@dataclass(frozen=True)
class WithPretrained:
    """A behaviour that is told which `networks` began with another run's weights."""

    behaviour: Behaviour
    networks: frozenset[str]

    def begin(self, start: Start) -> Act:
        return self.behaviour.begin(replace(start, pretrained=self.networks))
