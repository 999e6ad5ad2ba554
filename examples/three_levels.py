"""A hierarchy of three levels: echelon train three_levels.py:three_levels PointMaze"""

from echelon.learners import HighSettings, LowSettings
from echelon.methods import Level, MiddleSettings, hierarchy
from echelon.orchestration import Method, Settings


class ThreeLevelSettings(Settings):
    high_period: int = 20  # steps between the high level's decisions
    middle_period: int = 5
    high: HighSettings = HighSettings()
    middle: MiddleSettings = MiddleSettings()
    low: LowSettings = LowSettings()


def three_levels(settings: ThreeLevelSettings, task) -> Method:
    reach = task.subgoals.reach  # how far hiro's subgoals lie on this task
    levels = [
        Level("high", settings.high, period=settings.high_period, reach=1.5 * reach),
        Level("middle", settings.middle, period=settings.middle_period, reach=0.5 * reach),
        Level("low", settings.low),
    ]
    return hierarchy(settings, task, levels)
