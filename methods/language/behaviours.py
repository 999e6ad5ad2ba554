"""Behaviours in the rooms: the controller, the controller under a generator's instructions, and the expert."""

from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Mode, Start
from echelon.actors.lane import COUNT_PREFIX
from echelon.core.arrays import Array
from echelon.envs.rooms.expert import shortest_paths
from echelon.envs.rooms.floor import MOVES, Action, Floor, to_states
from echelon.envs.rooms.instructions import next_instruction, overseen
from echelon.envs.task import State
from echelon.methods.language.policies import END, VALUE, Controller, Generator, Likeliest


@dataclass(frozen=True)
class InstructionFollower:
    """The controller alone, under the task's instruction. It samples moves, and in evaluations takes the likeliest."""

    floor: Floor
    network: str

    def begin(self, start: Start) -> Act:
        controller = Controller(self.floor, start.weights[self.network])
        likeliest = Likeliest(len(start.episodes)) if start.mode is Mode.EVALUATE else None

        def act(step: int, state: State) -> dict[str, Array]:
            rows = start.playing()
            states = to_states(state.observation[rows])
            instruction = to_states(state.goal[rows, 0])
            logits = controller.outputs(states, instruction)[:, :VALUE]
            action = np.full(len(start.episodes), Action.DONE, np.int8)
            if likeliest:
                action[rows] = likeliest(rows, states, instruction, logits)
            else:  # the Gumbel-max trick samples from softmax(logits)
                action[rows] = MOVES[(logits + start.rng.gumbel(size=logits.shape)).argmax(axis=1)]
            return {"action": action}

        return act


@dataclass(frozen=True)
class LanguageHierarchy:
    """The whole hierarchy: a generator gives instructions, and the controller follows them.

    The generator is asked again after `period` steps. With `learned_end` it is also asked as soon as the controller
    predicts that it has finished. `generator` and `controller` are the names of their networks.
    """

    floor: Floor
    generator: str
    controller: str
    period: int
    learned_end: bool
    overseer: bool = False  # a simulated one, which replaces instructions that do not advance the task

    def begin(self, start: Start) -> Act:
        generator = Generator(start.weights[self.generator])
        controller = Controller(self.floor, start.weights[self.controller])
        episodes = len(start.episodes)
        likeliest = Likeliest(episodes)
        instruction = np.zeros(episodes, np.int8)
        age = np.full(episodes, self.period)  # steps since the instruction was given, so the first is due at once

        def act(step: int, state: State) -> dict[str, Array]:
            states = to_states(state.observation)
            rows = start.playing()
            outputs = controller.outputs(states[rows], instruction[rows])
            due = age[rows] >= self.period
            if self.learned_end:
                due |= outputs[:, END] > 0

            asked = rows[due]
            replaced = np.zeros(episodes, bool)
            if len(asked):
                proposed = generator(states[asked])
                instruction[asked] = overseen(self.floor, states[asked], proposed) if self.overseer else proposed
                replaced[asked] = instruction[asked] != proposed
                outputs[due] = controller.outputs(states[asked], instruction[asked])
                age[asked] = 0

            action = np.full(episodes, Action.DONE, np.int8)
            action[rows] = likeliest(rows, states[rows], instruction[rows], outputs)
            columns = {"action": action, "instruction": instruction, "decision": age == 0}
            if self.overseer:
                columns[f"{COUNT_PREFIX}interventions"] = replaced
            age[:] += 1
            return columns

        return act


@dataclass(frozen=True)
class Expert:
    """Takes a shortest path to the exit, and says at each step which sub-goal it is pursuing."""

    floor: Floor

    def begin(self, start: Start) -> Act:
        paths: list[list[int]] = []

        def act(step: int, state: State) -> dict[str, Array]:
            states = to_states(state.observation)
            if not paths:
                paths.extend(shortest_paths(self.floor, states))
            action = [path[step] if step < len(path) else Action.DONE for path in paths]
            instruction = next_instruction(self.floor, states)
            return {"action": np.array(action, np.int8), "instruction": instruction.astype(np.int8)}

        return act
