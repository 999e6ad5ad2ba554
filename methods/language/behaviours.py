"""Behaviours in the rooms: the controller, the controller under a generator's instructions, and the expert."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Mode, Start
from echelon.actors.lane import COUNTED
from echelon.core.arrays import Array
from echelon.envs.rooms.expert import shortest_paths
from echelon.envs.rooms.floor import MOVES, Action, Floor, whole
from echelon.envs.rooms.instructions import next_instruction, overseen
from echelon.envs.task import State
from echelon.methods.language.policies import END, VALUE, Controller, Generator, Likeliest


@dataclass(frozen=True)
class Instructed:
    """Follows the instruction that the task gives. It draws its moves, and in an evaluation takes the likeliest."""

    floor: Floor
    network: str

    def begin(self, start: Start) -> Act:
        controller = Controller(self.floor, start.weights[self.network])
        likeliest = Likeliest(len(start.episodes)) if start.mode is Mode.EVALUATE else None

        def act(step: int, state: State) -> dict[str, Array]:
            rows, action = start.playing(), np.full(len(start.episodes), Action.DONE, np.int8)
            seen = whole(state.observation[rows]), whole(state.goal[rows, 0])
            logits = controller.outputs(*seen)[:, :VALUE]
            if likeliest:
                action[rows] = likeliest(rows, *seen, logits)
            else:
                action[rows] = MOVES[(logits + start.rng.gumbel(size=logits.shape)).argmax(axis=1)]
            return {"action": action}

        return act


@dataclass(frozen=True)
class Guided:
    """The generator is asked after `period` steps, or as soon as the controller holds that it has finished."""

    floor: Floor
    generator: str
    controller: str
    period: int
    learned_end: bool
    overseer: bool = False  # a simulated one, which replaces instructions that do not advance the task

    def begin(self, start: Start) -> Act:
        generator = Generator(start.weights[self.generator])
        controller, n = Controller(self.floor, start.weights[self.controller]), len(start.episodes)
        instruction, age, likeliest = np.zeros(n, np.int8), np.full(n, self.period), Likeliest(n)

        def act(step: int, state: State) -> dict[str, Array]:
            states, rows = whole(state.observation), start.playing()
            action, replaced = np.full(n, Action.DONE, np.int8), np.zeros(n, bool)
            outputs = controller.outputs(states[rows], instruction[rows])
            due = (age[rows] >= self.period) | (self.learned_end & (outputs[:, END] > 0))
            if len(asked := rows[due]):
                instruction[asked] = proposed = generator(states[asked])
                if self.overseer:
                    instruction[asked] = overseen(self.floor, states[asked], proposed)
                    replaced[asked] = instruction[asked] != proposed
                outputs[due], age[asked] = controller.outputs(states[asked], instruction[asked]), 0
            action[rows] = likeliest(rows, states[rows], instruction[rows], outputs)
            columns = {"action": action, "instruction": instruction, "decision": age == 0}
            age[:] += 1
            return columns | ({f"{COUNTED}interventions": replaced} if self.overseer else {})

        return act


@dataclass(frozen=True)
class Expert:
    """Takes a shortest path to the exit, and says at each step which sub-goal it is pursuing."""

    floor: Floor

    def begin(self, start: Start) -> Act:
        paths: list[list[int]] = []

        def act(step: int, state: State) -> dict[str, Array]:
            states = whole(state.observation)
            paths[:] = paths or shortest_paths(self.floor, states)
            action = [path[step] if step < len(path) else Action.DONE for path in paths]
            instruction = next_instruction(self.floor, states)
            return {"action": np.array(action, np.int8), "instruction": instruction.astype(np.int8)}

        return act
