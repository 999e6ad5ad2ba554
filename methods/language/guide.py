"""A person in the overseer's place: the rooms agent proposes an instruction, and follows theirs."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.core.storage import Location, write
from echelon.envs.rooms.floor import COLOURS, KEY_COLOUR, whole
from echelon.envs.rooms.instructions import INSTRUCTIONS, fulfilled, obstacle
from echelon.envs.rooms.real import RoomsEnv
from echelon.envs.rooms.tasks import SUBGOAL_STEPS
from echelon.methods.language.behaviours import Guided
from echelon.methods.language.demonstrations import to_parquet
from echelon.methods.language.policies import Controller, Generator, Likeliest
from echelon.methods.language.understanding.reading import understand
from echelon.policies.mlp import Weights

_AGREEMENTS = ("", "y", "yes", "yeah", "yep", "ok", "okay", "sure", "accept", "go ahead", "do it")


@dataclass(frozen=True)
class Turn:
    """What came of one line."""

    heard: str
    understood: str | None  # the canonical instruction
    possible: bool
    question: str | None  # if there is one, the agent has not moved
    proposed: str
    steps: int = 0
    done: bool = False  # the instruction was carried out
    ended: str | None = None  # "exit" or "time", and then another layout has begun


class Guide:
    """Plays in MiniGrid, layout after layout. The first is the one that Gymnasium gives for `seed`.

    They are training layouts, since a generator may learn from the corrections.
    """

    def __init__(self, task: str, guided: Guided, weights: Weights, seed: int, corrections: Location) -> None:
        self.floor, self._env = guided.floor, RoomsEnv(task)
        self._generator = Generator(weights[guided.generator])
        self._controller = Controller(self.floor, weights[guided.controller])
        self.state = whole(self._env.reset(seed=seed)[0])
        self.corrections = 0
        self.file = corrections / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.parquet"
        self._episode = 0
        self._reviewed: list[tuple[int, Array, int]] = []  # the episode, the state and the instruction

    @property
    def proposal(self) -> str:
        return INSTRUCTIONS[self._generator(self.state[None])[0]]

    @property
    def steps_left(self) -> int:
        return self._env.steps_remaining

    def tell(self, text: str = "") -> Turn:
        """Carry out what a person typed, or the proposal if they agree, or else ask a question back."""
        proposed = self.proposal
        agreed = text.strip(" \t.!").lower() in _AGREEMENTS
        reading = understand(proposed if agreed else text, COLOURS[self.state[KEY_COLOUR]])
        question, instruction = reading.question, INSTRUCTIONS.index(reading.instruction or proposed)
        if question or (question := obstacle(self.state, instruction)):
            asked = question if "?" in question else f"{question} What shall I do instead?"
            return Turn(text, reading.instruction, False, asked, proposed)
        self._reviewed.append((self._episode, self.state, instruction))
        self.corrections += reading.instruction != proposed
        return Turn(text, reading.instruction, True, None, proposed, *self._carry_out(instruction))

    def save(self) -> None:
        """If there has been a correction, write `file`: every instruction that was accepted or given, and its state."""
        if self.corrections:
            write(self.file, to_parquet(*map(np.array, zip(*self._reviewed, strict=True))))

    def _carry_out(self, instruction: int) -> tuple[int, bool, str | None]:
        steps, done, ended, likeliest = 0, False, None, Likeliest(1)
        while not (done or ended or steps == SUBGOAL_STEPS):
            seen = self.state[None], np.array([instruction])
            (action,) = likeliest(np.arange(1), *seen, self._controller.outputs(*seen))
            observation, _, left, late, _ = self._env.step(action)
            self.state, steps, ended = whole(observation), steps + 1, "exit" if left else "time" if late else None
            done = bool(fulfilled(self.state[None])[0, instruction])
        if ended:
            self.state, self._episode = whole(self._env.reset()[0]), self._episode + 1
        return steps, done, ended
