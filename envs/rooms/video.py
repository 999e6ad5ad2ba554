"""An episode in the rooms, as MiniGrid draws it."""

from PIL import Image

from echelon.envs.footage import GOAL, SUBGOAL, Footage, Play, Shot, chosen
from echelon.envs.rooms.floor import to_states
from echelon.envs.rooms.instructions import INSTRUCTIONS, SILENCE
from echelon.envs.rooms.minigrid_env import RoomsEnv
from echelon.envs.task import Task

_RATE = 5  # frames a second
_TILE = 24  # pixels


def film(task: Task, play: Play) -> Footage:
    columns = play(task.make(1))
    env = RoomsEnv(task.name)
    given = int(columns["goal"][0, 0])
    shots = []
    for step, state in enumerate(to_states(columns["observation"])):
        env.load(state)
        instruction = chosen(columns, "instruction", step)
        number = given if instruction is None else int(instruction)
        aims = [(f"instruction: {INSTRUCTIONS[number]}", SUBGOAL)] if number != SILENCE else []
        aims.append(("goal: the green exit" if given == SILENCE else "", GOAL))
        shots.append(Shot(step, Image.fromarray(env.get_full_render(highlight=False, tile_size=_TILE)), aims))
    return Footage(shots, _RATE)
