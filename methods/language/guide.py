"""A person in the overseer's place: the rooms agent proposes an instruction, and follows theirs."""

import time
import uuid
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.core.storage import Location, write
from echelon.envs.rooms.floor import COLOURS, KEY_COLOUR, to_states
from echelon.envs.rooms.instructions import INSTRUCTIONS, fulfilled, obstacle
from echelon.envs.rooms.minigrid_env import RoomsEnv
from echelon.envs.rooms.tasks import SUBGOAL_STEPS
from echelon.methods.language.behaviours import LanguageHierarchy
from echelon.methods.language.demonstrations import to_parquet
from echelon.methods.language.policies import Controller, Generator, Likeliest
from echelon.methods.language.understanding.reading import understand
from echelon.policies.mlp import Weights

_AGREEMENTS = ("", "y", "yes", "yeah", "yep", "ok", "okay", "sure", "accept", "go ahead", "do it")


@dataclass(frozen=True)
class Turn:
    """What came of one line that a person typed."""

    heard: str
    understood: str | None  # the canonical instruction
    possible: bool
    question: str | None  # if there is one, the agent has not moved
    proposed: str
    steps: int = 0
    done: bool = False  # the instruction was carried out
    ended: str | None = None  # "exit" or "time", and then another layout has begun


class _Example(NamedTuple):
    """An instruction that the person accepted or gave, and the state in which they did."""

    episode: int
    state: Array
    instruction: int


class Guide:
    """Lets a person instruct a trained agent, as `echelon guide` does, and keeps their corrections.

    It plays in MiniGrid, layout after layout. The first is the one that Gymnasium gives for `seed`. They are
    training layouts, since a generator may learn from the corrections.
    """

    def __init__(self, task: str, agent: LanguageHierarchy, weights: Weights, seed: int, corrections: Location) -> None:
        self.floor = agent.floor
        self._env = RoomsEnv(task)
        self._generator = Generator(weights[agent.generator])
        self._controller = Controller(self.floor, weights[agent.controller])
        self.state = to_states(self._env.reset(seed=seed)[0])
        self.corrections = 0
        self.file = corrections / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.parquet"
        self._episode = 0
        self._examples: list[_Example] = []

    @property
    def proposal(self) -> str:
        """Returns the instruction that the generator would give now."""
        return INSTRUCTIONS[self._generator(self.state[None])[0]]

    @property
    def steps_left(self) -> int:
        return self._env.steps_remaining

    def tell(self, text: str = "") -> Turn:
        """Carries out what a person typed, or the proposal if they agree, or else asks a question back."""
        proposed = self.proposal
        agreed = text.strip(" \t.!").lower() in _AGREEMENTS
        reading = understand(proposed if agreed else text, COLOURS[self.state[KEY_COLOUR]])
        instruction = INSTRUCTIONS.index(reading.instruction or proposed)
        question = reading.question or obstacle(self.state, instruction)
        if question:
            if "?" not in question:
                question += " What shall I do instead?"
            return Turn(text, reading.instruction, possible=False, question=question, proposed=proposed)

        self._examples.append(_Example(self._episode, self.state, instruction))
        if reading.instruction != proposed:
            self.corrections += 1
        steps, done, ended = self._carry_out(instruction)
        if ended:
            self.state = to_states(self._env.reset()[0])
            self._episode += 1
        return Turn(text, reading.instruction, True, None, proposed, steps, done, ended)

    def save(self) -> None:
        """Writes `file`, if there has been a correction: each instruction that was accepted or given, and its state."""
        if self.corrections:
            episode, state, instruction = map(np.array, zip(*self._examples, strict=True))
            write(self.file, to_parquet(episode, state, instruction))

    def _carry_out(self, instruction: int) -> tuple[int, bool, str | None]:
        """Lets the controller follow an instruction, and returns the `steps`, `done` and `ended` of its `Turn`."""
        likeliest = Likeliest(1)
        instructions = np.array([instruction])  # the networks take batches, and this is one of a single episode
        for steps in range(1, SUBGOAL_STEPS + 1):
            states = self.state[None]
            outputs = self._controller.outputs(states, instructions)
            (action,) = likeliest(np.arange(1), states, instructions, outputs)
            observation, _, terminated, truncated, _ = self._env.step(action)
            self.state = to_states(observation)
            done = bool(fulfilled(self.state[None])[0, instruction])
            if terminated or truncated:
                return steps, done, "exit" if terminated else "time"
            if done:
                return steps, True, None
        return SUBGOAL_STEPS, False, None
