import copy
import pickle
from dataclasses import replace

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.spatial.transform import Rotation

from echelon.envs.mazes.batch import MazeBatch
from echelon.envs.mazes.maze import MAZES
from echelon.envs.mazes.model import build_model
from echelon.envs.mazes.robots import Ant

OPEN_CELLS = {
    "AntMaze": {(0, 0), (8, 0), (16, 0), (16, 8), (16, 16), (8, 16), (0, 16)},
    "AntPush": {(-8, 0), (0, 0), (-8, 8), (0, 8), (8, 8), (0, 16)},
    "AntBlock": {(x, y) for x in (0, 8, 16) for y in (0, 8, 16)},
    "AntBlockMaze": {(0, 0), (8, 0), (8, 8), (8, 16), (0, 16)},
    "PointMaze": {(0, 0), (4, 0), (8, 0), (8, 4), (8, 8), (4, 8), (0, 8)},
}


@pytest.fixture(autouse=True)
def mujoco_logs_in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(name, size=1, evaluation=True):
    batch = MazeBatch(MAZES[name], size)
    return batch, batch.reset(np.random.default_rng(0), evaluation)


def shove(batch, target, steps):
    """Drag the first ant toward a place by a force on its torso, at a walking pace. Returns the last step."""
    for _ in range(steps):
        offset = target - batch.physics.qpos[0, :2]
        pull = 25 * (offset / max(1, np.linalg.norm(offset)) - batch.physics.qvel[0, :2])
        batch.physics.qfrc_applied[0, :2] = np.clip(pull * 0.2, -30, 30) + 12 * offset / max(1, np.linalg.norm(offset))
        step = batch.step(np.zeros((1, 8)), np.ones(1, bool))
        assert not step.diverged.any()
    return step


def test_the_ant_is_the_papers():
    model = build_model(MAZES["AntMaze"])
    assert (model.opt.timestep, model.opt.integrator) == (0.02, mujoco.mjtIntegrator.mjINT_RK4)
    assert model.body_mass.sum() == pytest.approx(0.9109, abs=1e-4)
    assert (model.actuator_gear[:, 0] == 30).all()
    assert (model.geom_solimp[:, :3] == [0.8, 0.8, 0.01]).all()
    assert (build_model(MAZES["AntPush"]).geom_solimp[:, :3] == [0.995, 0.995, 0.01]).all()


@pytest.mark.parametrize("name", OPEN_CELLS)
def test_walls_cover_exactly_the_closed_cells(name):
    maze = MAZES[name]
    centres = [(x * maze.cell, y * maze.cell) for x, y in maze.cells("#.SB")]
    assert {centre for centre in centres if not maze.in_wall(np.array(centre))} == OPEN_CELLS[name]
    assert sum(4 * half.prod() for _, half in maze.walls()) == len(maze.cells("#")) * maze.cell**2


def test_a_batch_equals_plain_mujoco_stepping():
    batch, _ = started("AntMaze", 3)
    model = build_model(MAZES["AntMaze"])
    data = mujoco.MjData(model)
    data.qpos, data.qvel = batch.physics.qpos[1], batch.physics.qvel[1]
    for action in np.random.default_rng(1).uniform(-1, 1, (10, 3, 8)):
        step = batch.step(action, np.ones(3, bool))
        data.ctrl = action[1]
        mujoco.mj_step(model, data, 5)
    np.testing.assert_allclose(step.state.observation[1], [*data.qpos, *data.qvel, 0.01], atol=1e-4)
    assert step.reward[1] == pytest.approx(-np.hypot(data.qpos[0], data.qpos[1] - 16))


def test_starts_and_goals_are_drawn_as_specified():
    _, (observation, goal) = started("AntMaze", 2000, evaluation=False)
    assert 0.099 < np.abs(observation[:, :2]).max() <= 0.1
    assert observation[:, 15:29].std() == pytest.approx(0.1, rel=0.03)
    np.testing.assert_allclose([goal.min(axis=0), goal.max(axis=0)], [[-4, -4], [20, 20]], atol=0.1)


@pytest.mark.parametrize(
    ("name", "goal"),
    {
        "AntMaze": (0, 16),
        "AntPush": (0, 19),
        "AntBlock": (16, 16),
        "AntBlockMaze": (0, 16),
        "AntFall": (0, 27, 4.5),
        "AntBottleneck": (0, 16),
        "AntMazePi": (16, 0),
        "PointMaze": (0, 8),
    }.items(),
)
def test_no_evaluation_starts_as_a_success(name, goal):
    batch, state = started(name, 50)
    assert (state.goal == goal).all()
    assert not batch.step(np.zeros((50, batch.maze.robot.motors)), np.ones(50, bool)).measures["success"].any()


@pytest.mark.parametrize(("name", "near", "far"), [("AntMaze", 11.5, 10.9), ("PointMaze", 5.6, 5.4)])
def test_success_is_being_near_the_goal_now(name, near, far):
    batch, _ = started(name)
    x = MAZES[name].evaluation_goals[0][1]
    for distance, success in ((x - near, True), (x - far + 0.2, False)):
        batch.physics.qpos[0, :2] = distance, x
        assert batch.step(np.zeros((1, batch.maze.robot.motors)), np.ones(1, bool)).measures["success"][0] == success


@pytest.mark.slow
@pytest.mark.parametrize("name", OPEN_CELLS)
def test_walls_hold_under_full_torque(name):
    maze, rng = MAZES[name], np.random.default_rng(0)
    batch, _ = started(name, 4)
    batch.physics.qpos[:, :2] = -maze.cell / 2 + 1.3  # in a corner, and driven into it
    batch.physics.qfrc_applied[:, :2] = 0, -10
    for number in range(1, 501):
        step = batch.step(rng.choice([-1, 1], (4, maze.robot.motors)), np.ones(4, bool))
        assert not maze.in_wall(step.state.observation[:, :2]).any()
        assert not (step.terminated.any() or step.diverged.any())
        assert (step.truncated == (number == 500)).all()


@pytest.mark.parametrize("name", ["AntBlock", "AntBlockMaze"])
def test_a_push_moves_the_small_block_and_the_reward_follows_it(name):
    batch, state = started(name)
    np.testing.assert_allclose(state.observation[0, -3:], [2, 0, 0.2])
    step = shove(batch, (5, 0), 60)
    block = step.state.observation[0, -3:-1]
    assert np.linalg.norm(block - (2, 0)) > 0.5
    assert step.reward[0] == pytest.approx(-np.linalg.norm(block - state.goal[0]))


def test_pushing_straight_ahead_shuts_the_goal_of_antpush_off():
    batch, _ = started("AntPush")
    step = shove(batch, (0, 19), 400)
    assert batch.physics.qpos[0, 16] > 7.5  # the block now fills the goal's cell
    assert step.state.observation[0, 1] < 12
    assert not step.measures["success"][0]


def test_antpush_is_solved_by_pushing_the_block_aside():
    batch, _ = started("AntPush")
    for place in ((-7, 0), (-7, 8), (3.6, 8), (0, 8), (0, 18)):
        step = shove(batch, place, 200)
    assert batch.physics.qpos[0, 15] > 7
    assert step.measures["success"][0]


def test_antfall_is_solved_by_pushing_the_block_in_and_crossing_on_it():
    """Friction holds the light block up for as long as the ant leans on it, so the ant steps back once."""
    batch, state = started("AntFall")
    assert state.observation[0, 2] == pytest.approx(4.75, abs=0.1)
    for place, steps in (((8, 0), 60), ((8, 24), 90), ((8, 9), 30), ((8, 24), 100), ((0, 25), 60)):
        step = shove(batch, place, steps)
    np.testing.assert_allclose(batch.physics.qpos[0, 15:], [8, -4], atol=0.1)  # the block's slides in y and z
    assert step.measures["success"][0]
    assert step.reward[0] == pytest.approx(-np.linalg.norm(step.state.observation[0, :3] - (0, 27, 4.5)))


def test_an_ant_that_walks_straight_at_the_goal_of_antfall_stays_in_the_chasm():
    batch, _ = started("AntFall")
    step = shove(batch, (0, 27), 200)
    _, y, z = step.state.observation[0, :3]
    assert 12 < y < 20 and z < 2
    assert not step.measures["success"][0]


def test_a_block_on_a_drawn_map_falls_into_a_chasm_along_x_too():
    maze = replace(MAZES["AntFall"], layout="######\n#SB~G#\n######", blocks_on_rails=False)
    batch = MazeBatch(maze, 1)
    batch.reset(np.random.default_rng(0), True)
    for place, steps in (((24, 0), 80), ((9, 0), 30), ((24, 0), 100)):
        step = shove(batch, place, steps)
    np.testing.assert_allclose(batch.physics.qpos[0, 15:], [8, 0, -4], atol=0.1)
    np.testing.assert_allclose(step.state.observation[0, :3], [24, 0, 4.5], atol=1)


@pytest.mark.parametrize(("x", "passes"), [(16.2, True), (14, False), (18.5, False)])
def test_the_ant_passes_the_bottleneck_only_at_its_gap(x, passes):
    batch, _ = started("AntBottleneck")
    batch.physics.qpos[0, :2] = x, 5
    step = shove(batch, (x, 12), 80)
    assert (step.state.observation[0, 1] > 9) == passes


def test_the_long_mazes_are_the_published_ones():
    pi, complex_maze = MAZES["AntMazePi"], MAZES["AntMazeComplex"]
    assert [len(maze.cells(".S")) for maze in (pi, complex_maze)] == [17, 31]
    assert pi.in_wall(np.array([[8, 0], [8, 24], [8, 32]])).tolist() == [True, True, False]
    goals = complex_maze.draw_goals(np.random.default_rng(0), 50, evaluation=True)
    assert set(map(tuple, goals.tolist())) == {(40, 8), (16, 48), (40, 48), (16, 32)}


@pytest.mark.parametrize(("name", "steps"), [("AntBottleneck", 600), ("AntMazePi", 1000), ("AntMazeComplex", 2000)])
def test_a_sparse_mazes_training_goals_are_every_free_place(name, steps):
    maze = MAZES[name]
    goals = maze.draw_goals(np.random.default_rng(0), 2000, evaluation=False)
    assert not maze.in_wall(goals).any()
    assert set(map(tuple, np.rint(goals / maze.cell).tolist())) == maze.cells(".S")
    assert (maze.reward, gymnasium.spec(f"echelon/{name}-v0").max_episode_steps) == ("sparse", steps)


def test_the_ants_senses_do_not_depend_on_its_place_or_heading():
    batch, _ = started("AntMaze")
    for _ in range(5):
        observation = batch.step(np.ones((1, 8)), np.ones(1, bool)).state.observation
    turn = Rotation.from_euler("z", 2.0)
    turned = observation.copy()
    turned[0, :2] += 7
    turned[0, 3:7] = (turn * Rotation.from_quat(observation[0, 3:7], scalar_first=True)).as_quat(scalar_first=True)
    turned[0, 15:18] = turn.apply(observation[0, 15:18])
    (senses, frame), (turned_senses, turned_frame) = Ant().senses(observation), Ant().senses(turned)
    np.testing.assert_allclose(senses, turned_senses, atol=1e-5)
    np.testing.assert_allclose([3, 1] @ frame[0], turn.apply([3, 1, 0])[:2] @ turned_frame[0], atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*(infinity|render_fps)")
@pytest.mark.parametrize("name", MAZES)
def test_the_mazes_are_gymnasium_goal_environments(name):
    env = gymnasium.make(f"echelon/{name}-v0")
    check_env(env.unwrapped)
    env.reset(seed=0)
    observation, reward, *_ = env.step(env.action_space.sample())
    assert reward == env.unwrapped.compute_reward(observation["achieved_goal"], observation["desired_goal"], {})


@pytest.mark.parametrize(("limit", "steps"), [(None, 500), (20, 20), (600, 600)])
def test_an_episode_lasts_max_episode_steps(limit, steps):
    env = gymnasium.make("echelon/PointMaze-v0", max_episode_steps=limit)
    env.reset(seed=0)
    assert [env.step(np.zeros(2))[3] for _ in range(steps)] == [False] * (steps - 1) + [True]


def test_the_ends_of_an_episode_can_be_computed_for_one_goal_or_many():
    env = gymnasium.make("echelon/PointMaze-v0").unwrapped
    env.reset(seed=0)
    sound = env.step(np.zeros(2))
    env._batch.physics.qvel[:] = np.nan
    broken = env.step(np.zeros(2))
    for observation, _, terminated, truncated, info in (sound, broken):
        goals = observation["achieved_goal"], observation["desired_goal"]
        assert env.compute_terminated(*goals, info) is terminated
        assert env.compute_truncated(*goals, info) is truncated
    many = np.zeros((2, 2))
    assert env.compute_terminated(many, many, {}).tolist() == [False, False]
    assert env.compute_truncated(many, many, None).tolist() == [False, False]
    assert env.compute_truncated(many, many, np.array([sound[4], broken[4]])).tolist() == [False, True]


@pytest.mark.parametrize("name", MAZES)
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"])
def test_a_copy_of_a_maze_goes_on_as_the_original_does(name, copied):
    env = copied(gymnasium.make(f"echelon/{name}-v0"))
    env.reset(seed=0)
    action = np.ones(env.action_space.shape)
    for _ in range(5):
        env.step(action)
    played = [[each.step(action), each.step(-action), each.reset()] for each in (copied(env), env)]
    np.testing.assert_equal(*played)


@pytest.mark.parametrize("action", [[np.nan, 0], [0, np.inf], [0], [0, 0, 0], None])
def test_a_maze_refuses_what_is_no_action(action):
    env = gymnasium.make("echelon/PointMaze-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="an action is 2 finite numbers"):
        env.step(action)


@pytest.mark.parametrize("name", ["AntMaze", "AntBlock"])
def test_a_blow_up_is_flagged_at_the_action_that_made_it(name, monkeypatch):
    """With one substep to an action, every blow-up is in the last. MuJoCo's next step tells which were."""
    monkeypatch.setattr("echelon.envs.mazes.batch.PHYSICS_STEPS", 1)
    batch, before = started(name, 30)
    batch.physics.qvel[:, 3:14] *= np.logspace(1, 6, 30)[:, None]
    step = batch.step(np.zeros((30, 8)), np.ones(30, bool))
    flagged_by_mujoco = batch._warnings.any(axis=1)
    batch.physics.step()
    assert (step.diverged == batch._warnings.any(axis=1)).all()
    assert (step.diverged & ~flagged_by_mujoco).any() and not step.diverged.all()
    assert (step.state.observation[step.diverged] == before.observation[step.diverged]).all()


@pytest.mark.parametrize("name", MAZES)
def test_a_robot_declares_the_sizes_that_its_model_has(name):
    robot = MAZES[name].robot
    model = mujoco.MjModel.from_xml_string(robot.xml())
    assert (robot.positions, robot.velocities, robot.motors) == (model.nq, model.nv, model.nu)
