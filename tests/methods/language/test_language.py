"""The language method from end to end: it learns, people can steer it, and their files train it."""

import json
from contextlib import chdir

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from echelon.actors.behaviours import Mode
from echelon.envs.rooms.floor import COLOURS, FLOORS, whole
from echelon.envs.rooms.instructions import INSTRUCTIONS, fulfilled, next_instruction, overseen
from echelon.envs.rooms.split import evaluation_states, held_out, training_states
from echelon.methods.language.behaviours import Guided
from echelon.methods.language.demonstrations import to_parquet
from echelon.orchestration import InputError, Jobs, RunError, dry_run, load, resume, train
from echelon.orchestration.config.overrides import given
from echelon.orchestration.config.planning import plan
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import Suite
from echelon.runs import checkpoints
from echelon.runs.folder import RunFolder
from tests.rigs import command, essence, experiment, finish, play, power_cut, start, tiny_run

EVERYTHING = {"imitation.updates": 5, "corrections": 3, "corrections_after": 500, "checkpoint_seconds": 1e-6}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"steps": 400_000, "controller.anneal_steps": 400_000, "eval_every": 400_000, "eval_episodes": 100}
    out = tmp_path_factory.mktemp("language")
    return train(
        "language", "Rooms4", out=out, settings=settings, demonstrations=[50, 1], in_process=True, progress=False
    )


def guide_command(run, *words, lines):
    process = start(command("guide", run.path, *words), stdin=-1)
    process.stdin.write(lines)
    return finish(process)


def test_the_agent_learns_the_task_and_the_overseer_makes_up_for_too_few_demonstrations(run):
    assert run.status["success"] >= 0.9 and run.status["agents"]["controller"]["success"] >= 0.9
    alone, helped = (run.evaluate(f"{kind}-1", 100) for kind in ("language", "overseen"))
    assert alone["success"] < 0.9 <= helped["success"] and helped["interventions"] > 0.2

    env, policy = gymnasium.make("echelon/Rooms4-v0"), run.policy()
    observation, terminated, truncated = env.reset(seed=0)[0], False, False
    while not (terminated or truncated):
        observation, _, terminated, truncated, _ = env.step(policy(observation))
    assert terminated
    for agent, wrong in (("controller", observation), (None, observation + 50)):
        with pytest.raises(InputError, match="a policy takes one observation of Rooms4"):
            run.policy(agent)(wrong)


def test_the_generator_is_asked_every_ten_steps_or_when_the_controller_has_finished(run):
    planned, weights, floor = experiment("language", "Rooms4"), run._arrays("weights"), FLOORS["Rooms4"]

    def columns(generator, **how):
        behaviour = Guided(floor, generator, "controller", 10, **how)
        episodes = play(planned, behaviour, weights, Mode.EVALUATE, envs=20).episodes
        step = np.concatenate(
            [np.arange(n) for n in np.diff(np.flatnonzero(np.r_[1, episodes.columns["remaining"] == 0]))]
        )
        return {name: column[episodes.starts(False)] for name, column in {**episodes.columns, "step": step}.items()}

    fixed = columns("generator-1", learned_end=False, overseer=True)
    asked = fixed["decision"]
    assert (asked == (fixed["step"] % 10 == 0)).all() and not fixed["count.interventions"][~asked].any()
    assert (
        overseen(floor, whole(fixed["observation"][asked]), fixed["instruction"][asked]) == fixed["instruction"][asked]
    ).all()
    learned = columns("generator-50", learned_end=True)
    finished = fulfilled(whole(learned["observation"][1:]))[
        range(len(learned["step"]) - 1), learned["instruction"][:-1]
    ]
    assert finished.sum() > 50 and learned["decision"][1:][finished].mean() > 0.95


def test_a_person_steers_it_from_a_pipe_and_their_corrections_train_a_generator(run, tmp_path):
    first = whole(gymnasium.make("echelon/Rooms4-v0").reset(seed=1)[0])
    locked, absent = COLOURS[first[4]], COLOURS[first[-6:].tolist().index(3)]
    lines = {
        "head for the green square": ("go to the exit", False),
        f"Unlock the {locked.upper()} door!": (f"open the {locked} door", False),
        f"open the {absent} door": (f"open the {absent} door", False),
        "colourless ideas sleep [/bold]": (None, False),
        "do not pick up the key": (None, False),
        "grab that key": ("pick up the key", True),
        "": (f"open the {locked} door", True),
        "now get out of here": ("go to the exit", True),
    }
    result = guide_command(
        run, "--seed", 1, "--json", "--corrections", tmp_path / "mine", lines="\ufeff" + "\r\n".join(lines)
    )
    turns = [json.loads(line) for line in result.stdout.splitlines()]
    assert {turn["heard"]: (turn["understood"], turn["possible"]) for turn in turns} == lines
    assert all(turn["done"] if turn["possible"] else "?" in turn["question"] and not turn["steps"] for turn in turns)
    assert turns[-1]["ended"] == "exit" and "Saved 1 correction" in result.stderr

    saved = pq.read_table(tmp_path / "mine").to_pydict()
    assert (
        saved["instruction"] == [turn["understood"] for turn in turns[-3:]]
        and saved["observation"][0] == first.tolist()
    )
    settings = {"corrections_file": tmp_path / "mine", "generator.updates": 300, "demonstrations": 1}
    retrained = tiny_run(tmp_path / "again", "language", settings=settings)
    assert retrained.status["rows_sampled"]["generator-1"] == {"demonstrations-1": 2400, "own-corrections": 2400}
    assert retrained.guide(seed=1).proposal == "pick up the key" != run.guide(seed=1).proposal


def test_the_terminal_shows_the_grid_the_proposal_and_what_was_understood(run):
    result = guide_command(run, lines="Yes\nquit\nnever read\n")
    assert result.returncode == 0 and result.stdout.count("#" * 38) == 4 and "locked" in result.stdout
    assert f'I understood "{run.guide().proposal}". Done in' in result.stdout and "never read" not in result.stdout
    assert not (run.path / "corrections").exists()


def test_guide_refuses_a_run_without_a_generator(tmp_path):
    with pytest.raises(InputError, match="ppo proposes no instructions"):
        tiny_run(tmp_path, "ppo").guide()


def test_the_controller_is_the_same_whatever_generators_are_beside_it(tmp_path):
    one, other = (
        tiny_run(tmp_path / str(i), "language", settings=settings)._arrays("weights")
        for i, settings in enumerate([{"demonstrations": 2}, {"demonstrations": "1, 2"}])
    )
    assert checkpoints.serialise(one) == checkpoints.serialise({name: other[name] for name in one})


def test_stages_are_played_once_and_survive_a_crash_at_any_write(tmp_path):
    whole_run = tiny_run(tmp_path / "whole", "language", settings=EVERYTHING)
    assert whole_run.status["updates"] == {
        "controller": whole_run.status["steps"] // 16, "imitation": 5, "generator-2": 5, "retraining-2": 5
    }  # fmt: skip
    assert {s.table for s in checkpoints.latest(RunFolder(whole_run.path)).episodes} == {
        "demonstrations-2",
        "corrections-2",
    }
    assert set(pq.read_table(whole_run.path / "corrections-2.parquet")["episode"].to_pylist()) == {0, 1, 2}
    played = [
        (row["name"], row["steps"]) for row in whole_run.metrics.to_pylist() if row["name"].endswith("/replay_steps")
    ]
    before = [
        steps for _, steps in played[1 : [name for name, _ in played].index("collect/corrections-2/replay_steps")]
    ]
    assert "demonstrations" in played[0][0] and before[-2] < 500 <= before[-1]
    for writes in range(8, 48, 9):
        out = tmp_path / str(writes)
        with power_cut(writes):
            tiny_run(out, "language", settings=EVERYTHING)
        assert essence(tiny_run(out, "language", settings=EVERYTHING)) == essence(whole_run)


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    run = tiny_run(tmp_path_factory.mktemp("shown"), "language", settings={"imitation.updates": 5})
    return run, pq.read_table(run.path / "demonstrations-2.parquet").to_pydict()


def test_the_experts_file_retyped_by_a_user_gives_a_run_that_opens_without_it(shown, tmp_path):
    run, columns = shown
    assert set(columns["episode"]) == {0, 1} and set(columns["instruction"]) < set(INSTRUCTIONS)
    retyped = {
        "Episode": [f"try {9 - episode}" for episode in columns["episode"]],
        "observation ": [list(map(int, row)) for row in columns["observation"]],
        "INSTRUCTION": [f" {text.title()}." for text in columns["instruction"]],
        "action": [float(action) for action in columns["action"]],
    }
    pq.write_table(pa.table(retyped), file := tmp_path / "mes démos.parquet")
    settings = {"imitation.updates": 5, "demonstrations_file": str(file)}
    assert experiment("language", "Rooms4", **settings).settings.demonstrations == (2,)
    own = tiny_run(tmp_path / "own", "language", settings=settings)
    assert own.status["weights_sha256"] == run.status["weights_sha256"]
    pq.write_table(pa.table(retyped).slice(1), file)
    with pytest.raises(InputError, match="demonstrations_file has changed, and the run has its own"):
        tiny_run(tmp_path / "own", "language", settings=settings)
    file.unlink()
    copy = {"demonstrations_file": own.path / "demonstrations_file", "steps": 1500}
    assert tiny_run(own.path, "language", settings=settings | copy).status["resumed_from_steps"]
    assert load(own.path).evaluate(episodes=2)["episodes"] == 2 and str(tmp_path) not in json.dumps(own.config)


def test_the_expert_the_overseer_and_the_guide_play_no_held_out_layout(tmp_path):
    run = tiny_run(tmp_path, "language", settings={"demonstrations": 30, "corrections": 30, "corrections_after": 500})
    for name in ("demonstrations-30", "corrections-30"):
        assert not held_out(np.array(pq.read_table(run.path / f"{name}.parquet")["observation"].to_pylist())).any()
    assert not held_out(np.array([run.guide(seed=seed).state for seed in range(30)])).any()


def users_file(path, states):
    """An episode for each state."""
    instruction = next_instruction(FLOORS["Rooms4"], states)
    path.write_bytes(to_parquet(np.arange(len(states)), states, instruction, np.zeros(len(states), np.int8)))
    return path


@pytest.mark.parametrize("key", ["demonstrations_file", "corrections_file"])
def test_held_out_layouts_in_a_users_file_are_left_out_and_named(key, tmp_path, caplog):
    floor, rng = FLOORS["Rooms4"], np.random.default_rng(0)
    clean = training_states(floor, rng, 3)
    mixed = np.insert(clean, [0, 2], evaluation_states(floor, rng, 2), axis=0)
    runs = {}
    for name, states in (("clean", clean), ("mixed", mixed)):
        file = users_file(tmp_path / f"{name}.parquet", states)
        settings = {key: file, "demonstrations": 3, "imitation.updates": 5}
        runs[name] = tiny_run(tmp_path / name, "language", settings=settings)
    assert runs["mixed"].status["weights_sha256"] == runs["clean"].status["weights_sha256"]
    note = (tmp_path / "mixed" / key / "left-out.txt").read_text().removeprefix(key).strip()
    assert "2 of 5 rows" in note and "order: 1, 4. That leaves 3 of 5 episodes" in note
    assert caplog.messages == [f"{file}{note}"]
    assert (tmp_path / "mixed" / key / "000000.parquet").read_bytes() == file.read_bytes()


@pytest.fixture
def three_of_five(tmp_path):
    """A file of five episodes, two of which are on held-out layouts."""
    floor, rng = FLOORS["Rooms4"], np.random.default_rng(0)
    states = np.vstack([evaluation_states(floor, rng, 2), training_states(floor, rng, 3)])
    return users_file(tmp_path / "mixed.parquet", states)


def test_an_agent_is_named_by_the_episodes_that_it_learns_from(three_of_five):
    planned = experiment("language", "Rooms4", demonstrations_file=three_of_five)
    assert list(planned.method.agents) == ["language-3", "overseen-3", "controller"]
    for counts in (4, [2, 5]):
        with pytest.raises(InputError, match=r"only 3 of the 5 episodes in .*mixed\.parquet .* give at most 3"):
            experiment("language", "Rooms4", demonstrations_file=three_of_five, demonstrations=counts)


def test_a_stored_run_that_counted_held_out_episodes_resumes_under_its_names(three_of_five, tmp_path, monkeypatch):
    settings = {"demonstrations_file": three_of_five, "demonstrations": 5}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("echelon.methods.language.method._too_few_demonstrations", lambda _: {})
        tiny_run(tmp_path / "run", "language", settings=settings)
    resumed = resume(tmp_path / "run", steps=1500, in_process=True, progress=False)
    assert resumed.status["resumed_from_steps"] and "language-5" in resumed.status["agents"]


def test_a_file_of_held_out_layouts_alone_trains_nothing(tmp_path):
    file = users_file(tmp_path / "held.parquet", evaluation_states(FLOORS["Rooms4"], np.random.default_rng(0), 2))
    with pytest.raises(RunError, match=r"every row of .*held\.parquet is on a held-out layout"):
        tiny_run(tmp_path / "run", "language", settings={"corrections_file": file})


def test_a_config_or_suite_finds_its_data_beside_it_and_a_job_takes_it_along(shown, tmp_path, monkeypatch):
    (tmp_path / "shown.parquet").write_bytes((shown[0].path / "demonstrations-2.parquet").read_bytes())
    (config := tmp_path / "c.toml").write_text("demonstrations_file = 'shown.parquet'")
    (suite := tmp_path / "s.toml").write_text(
        "methods='language'\ntasks='Rooms4'\nsweep.corrections_file=['shown.parquet']"
    )
    here = [plan("language", "Rooms4", given(config, [])).name(), dry_run(suite, out=tmp_path / "out")["runs"][0]]

    def planned_in_the_parcel(self, packed, orders, *_):
        (tmp_path / "shown.parquet").rename(tmp_path / "gone")
        with chdir(packed.folder):
            orders = json.loads(json.dumps(orders))
            if sent := orders.get("train"):
                name = plan(sent["method"], sent["task"], given(sent["config"], sent["settings"])).name()
            else:
                name = plan_suite(Suite.model_validate(orders["suite"]))[0].name
        (tmp_path / "gone").rename(tmp_path / "shown.parquet")
        return name

    monkeypatch.setattr(Jobs, "_submit", planned_in_the_parcel)
    jobs = Jobs("127.0.0.1:1")
    assert here == [
        jobs.submit_train("language", "Rooms4", config=config, out="/runs"),
        jobs.submit_suite(suite, out="/runs"),
    ]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (
            "instruction",
            "open the rde door",
            r'row 3: unknown instruction "open the rde door"; did you mean "open the red',
        ),
        ("instruction", None, "row 3: its instruction is empty"),
        ("observation", [0.0] * 27, "row 3: its observation is not a state of Rooms4"),
        ("observation", [float("nan")] * 27, "row 3: its observation is not a state"),
        ("observation", [1.0], 'the column "observation" must be'),
        ("action", 7, "row 3: its action must be from 0 to 6"),
        ("action", ..., 'has no column "action"'),
        ("episode", ..., 'needs a column "episode"'),
        ("episode", None, "with no gaps"),
        ("episode", 0, "demonstrations = 3, but .*bad.parquet has only 2"),
    ],
)
def test_a_fault_in_a_users_file_is_named_before_anything_starts(shown, tmp_path, column, value, message):
    columns = {name: list(values) for name, values in shown[1].items()}
    columns[column][2] = value
    if value is ...:
        del columns[column]
    pq.write_table(pa.table(columns), file := tmp_path / "bad.parquet")
    with pytest.raises(InputError, match=message):
        experiment("language", "Rooms4", demonstrations_file=file, demonstrations=3, **{"imitation.updates": 1})


@pytest.mark.parametrize(
    ("method", "task", "settings", "message"),
    [
        ("hiro", "Rooms6", {}, "hiro needs continuous actions"),
        ("ppo", "AntMaze", {}, "ppo is for the tasks Rooms4 and Rooms6"),
        ("language", "Rooms6", {"replay_steps": 9}, 'unknown key "replay_steps"'),
        ("language", "Rooms6", {"demonstrations": 0}, "demonstrations = 0: it should be greater than 0"),
        ("language", "Rooms6", {"demonstrations": "1M"}, "past the limit of 10,000"),
        ("language", "Rooms6", {"demonstrations_file": "none.parquet"}, "none.parquet.*No such file"),
        ("language", "Rooms6", {"corrections_file": __file__}, "as Parquet"),
        ("language", "Rooms6", {"corrections": 5, "steps": 9}, "corrections_after = 500,000 is past the run's 9"),
        ("language", "Rooms6", {"corrections_after": 0}, "greater than 0"),
        ("language", "Rooms6", {"demonstrations": [5, 9], "imitation.updates": 9}, "give one count, or sweep it"),
        ("language", "Rooms6", {"corrections_file": "sha256:" + 64 * "0"}, "takes a path, and not a hash"),
    ],
)
def test_what_cannot_work_is_refused(method, task, settings, message):
    with pytest.raises(InputError, match=message):
        experiment(method, task, **settings)
