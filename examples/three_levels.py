"""A hierarchy of three levels: echelon train three_levels.py:three_levels PointMaze"""

from echelon.learners import HighSettings, LowSettings
from echelon.methods import Level, Method, MiddleSettings, Settings, hierarchy


class ThreeLevelSettings(Settings):
    high_period: int = 15  # steps between the high level's decisions
    middle_period: int = 5
    high: HighSettings = HighSettings()
    middle: MiddleSettings = MiddleSettings()
    low: LowSettings = LowSettings()


def three_levels(settings: ThreeLevelSettings, task) -> Method:
    near = task.subgoals.reach / 3  # the high level's subgoals have the task's whole reach
    levels = [
        Level("high", settings.high, period=settings.high_period),
        Level("middle", settings.middle, period=settings.middle_period, reach=near, hindsight=0.3),
        Level("low", settings.low),
    ]
    return hierarchy(settings, task, levels)
