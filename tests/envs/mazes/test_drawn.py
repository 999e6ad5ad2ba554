import numpy as np
import pytest

from echelon.orchestration import InputError
from tests.rigs import experiment, play

LAYOUT = "######\n#G...#\n####.#\n#.S..#\n######"


def test_a_drawn_maze_sets_the_walls_and_the_goals():
    planned = experiment("td3", "PointMaze", task={"layout": LAYOUT})
    assert planned.task.goals.bounds == ((-6, -2), (10, 10))
    envs = planned.task.make(1)
    assert envs.maze.evaluation_goals == ((-4, 8),)
    assert play(planned).outcomes["steps"].tolist() == [500] * 4


def test_an_evaluation_draws_its_goals_from_every_g():
    task = experiment("td3", "PointMaze", task={"layout": "#####\n#GSG#\n##G##\n#####"}).task
    goals = task.make(30).reset(np.random.default_rng(0), True).goal
    assert set(map(tuple, goals.tolist())) == {(-4, 0), (4, 0), (0, -4)}


def test_a_thin_wall_stops_the_robot():
    envs = experiment("td3", "PointMaze", task={"thin_walls": [[3, -2, 3.2, 0.9]]}).task.make(1)
    envs.reset(np.random.default_rng(0), False)
    for _ in range(60):
        step = envs.step(np.array([[1, 0]]), np.ones(1, bool))
    assert step.state.observation[0, 0] == pytest.approx(2.5, abs=0.1)  # the ball's radius is 0.5


def test_a_new_map_drops_the_tasks_thin_walls():
    assert experiment("td3", "AntBottleneck", task={"layout": LAYOUT}).task.make(1).maze.thin_walls == ()


@pytest.mark.parametrize("task", ["PointMaze", "AntBlock"])
def test_a_chasm_needs_a_robot_that_can_fall_and_no_small_block(task):
    with pytest.raises(InputError, match="has a chasm"):
        experiment("td3", task, task={"layout": "#####\n#S.G#\n#~~~#\n#####"})


def hall(side, pillars=0, blocks=0):
    grid = np.full((side, side), "#")
    grid[1:-1, 1:-1] = "."
    grid[1, 1], grid[1, 3] = "S", "G"
    grid[2:-2:2, 2:-2:2].flat[:pillars] = "#"
    grid[3:-2:2, 3:-2:2].flat[:blocks] = "B"
    return "\n".join(map("".join, grid))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"side": 999, "pillars": 200_000}, "more than 10,000 rectangles"),
        ({"side": 99, "pillars": 2000, "blocks": 100}, "more than 1,150 rectangles, which with 100 blocks"),
        ({"side": 99, "blocks": 201}, "201 blocks, past the limit of 200"),
    ],
)
def test_a_map_that_is_too_slow_to_simulate_is_refused(layout, message):
    with pytest.raises(InputError, match=message):
        experiment("td3", "AntMaze", task={"layout": hall(**layout)})


def test_a_large_map_with_few_walls_is_played():
    envs = experiment("td3", "AntMaze", task={"layout": hall(301, pillars=100, blocks=2)}).task.make(1)
    envs.reset(np.random.default_rng(0), False)
    assert not envs.step(np.zeros((1, 8)), np.ones(1, bool)).diverged.any()


def test_a_map_as_people_type_it_is_the_same_experiment():
    typed = "\r\n   " + "\r\n\t".join(" ".join(row) for row in LAYOUT.lower().split()) + "  \r\n\r\n"
    clean, untidy = (experiment("td3", "AntMaze", task={"layout": layout}) for layout in (LAYOUT, typed))
    assert clean.config() == untidy.config()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"layout": "####\n#SG#\n###"}, "row 3: 3 cells, but row 1 has 4"),
        ({"layout": "####\n#SG.\n####"}, "row 2: the map needs a wall"),
        ({"layout": "####\n#Sx#\n####"}, 'row 2: "X" is not one of'),
        ({"layout": "####\n#.G#\n####"}, "one S"),
        ({"layout": ""}, "one S"),
        ({"layout": "####\n#S.#\n####"}, "one G"),
        ({"evaluation_goal": [1, 1]}, "free success"),
        ({"evaluation_goal": [100, 100]}, "cannot be reached"),
        ({"layout": "#####\n#S#G#\n#####"}, "cannot be reached"),
        ({"layout": "######\n#SG#G#\n######"}, r"\(24, 0\) cannot be reached"),
        ({"layout": "#####\n#S~G#\n#####"}, "cannot be reached"),
        ({"thin_walls": [[12, 7, 16, 7.2], [16, 7.1, 20, 9]]}, "cannot be reached"),
        ({"thin_walls": [[0.5, -4, 2, 2]]}, "away from the start"),
        ({"thin_walls": [[14, 7, 12, 9]]}, "lowest x, lowest y"),
        ({"thin_walls": [[12, 7, 13, 9]] * 101}, "limit of 100 walls"),
        ({"reward": "shaped"}, "sparse"),
    ],
)
def test_a_wrong_map_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        experiment("td3", "AntMaze", task=task)
