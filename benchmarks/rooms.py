"""The locked rooms: our simulator beside MiniGrid, and the whole language method."""

from collections.abc import Iterator

import gymnasium
import numpy as np

from echelon.envs.rooms.floor import EPISODE_STEPS, MOVES
from echelon.envs.rooms.worlds import SimulatedWorld
from echelon.orchestration import load

from .comparison import Comparison, Effort
from .processes import echelon, on_cores, scratch, timed
from .wiring import experiment

TASK = "Rooms6"
_STOCK = "MiniGrid-LockedRoom-v0"
TINY = {"steps": 4000, "eval_episodes": 2, "generator.updates": 10, "demonstrations": 5}


def simulator(effort: Effort) -> Iterator[Comparison]:
    for size in (experiment("language", TASK).settings.lane_envs, 1024):
        yield _simulating(effort, size)


def _simulating(effort: Effort, size: int) -> Comparison:
    rng = np.random.default_rng(0)
    world = SimulatedWorld(TASK, size)
    stock = gymnasium.make(f"minigrid:{_STOCK}").unwrapped
    actions = rng.choice(MOVES, (EPISODE_STEPS, size))
    playing = np.ones(size, bool)

    def simulated() -> int:
        world.reset(rng)
        for action in actions:
            world.step(action, playing)
        return actions.size

    def real() -> int:
        stock.reset()
        for action in actions[:, 0].tolist():
            stock.step(action)
        return len(actions)

    ours, theirs = effort.rates(simulated, real, seconds=1)
    what = f"{TASK}'s simulator, {size} at once, one core"
    note = "Random moves, resets included. MiniGrid also builds its 7×7 view, where the simulator gives the state"
    return Comparison(what, "steps/s", ours, _STOCK, theirs, at_least=50, note=note)


def language(effort: Effort) -> Iterator[Comparison]:
    seconds = []
    success = []
    for seed in range(effort.times(1)):
        with scratch() as out, on_cores(2):
            command = echelon("train", "language", TASK, "--seed", seed, "--out", out, settings=effort.size({}, TINY))
            seconds.append(timed(command).seconds)
            success.append(f"{load(out).status['success']:.2f}")
    what = f"`echelon train language {TASK}` on Ray, two cores"
    yield Comparison(what, "s", seconds, at_most=90, note=f"Final success {', '.join(success)}")
