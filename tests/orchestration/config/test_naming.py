"""What a run's folder is called."""

from echelon.orchestration.config.naming import default_name
from tests.rigs import experiment


def name(method, task, /, **settings):
    return default_name(experiment(method, task, **settings))


def test_a_name_shows_what_differs_from_the_defaults():
    assert name("hiro", "AntMaze", c_train=10, steps=5) == "hiro-AntMaze-seed0"
    changed = name("hiro", "AntMaze", preset="paper", seed=3, c_train=5, low={"hidden": [8, 8]})
    assert changed == "hiro-AntMaze-seed3-paper-c_train=5-low.hidden=8,8"


def test_a_name_stays_short_and_never_leaves_its_folder():
    faults = ("../a", "..\\a", "x" * 300)
    names = {name("td3", "tests.toys:Faulty-v0", task={"args": {"fault": fault, "trigger": "/no"}}) for fault in faults}
    assert len(names) == 3
    assert all(len(each) < 120 and not {"/", "\\"} & set(each) for each in names)
