"""Ratios, resuming, extending and refusing, on the loop without Ray."""

import gc
import json
import re
import resource
import shutil

import pytest

from echelon.orchestration import InputError, RunError, load, status, train
from echelon.replay.log import read_log
from echelon.runs import checkpoints
from echelon.runs.folder import RunFolder
from tests import toys
from tests.rigs import REACH, ROOT, command, essence, finish, power_cut, snapshot, start, tiny, tiny_run

pytestmark = pytest.mark.slow
EVERY_ROUND = {"checkpoint_seconds": 1e-6}


@pytest.mark.parametrize("pace", [0.4, 7, 250])
def test_updates_are_the_steps_over_the_ratio(tmp_path, pace):
    run = tiny_run(tmp_path, "td3", settings={"steps": 500, "flat.steps_per_update": pace}).status
    assert (run["steps"], run["updates"]) == (540, {"flat": int(540 / pace)})  # runs stop on whole rounds


def test_the_shadow_reads_both_tables_in_its_shares_and_hiro_only_its_own(tmp_path):
    run = tiny_run(tmp_path, "shadow", settings={"mix.shadow": 0.35, "mix.hrl": 0.65}).status
    assert run["updates"] == {"shadow": 135, "low": 135, "high": 135}
    assert run["rows_sampled"] == {"shadow": {"shadow": 756, "hrl": 1404}, "low": {"hrl": 2160}, "high": {"hrl": 2160}}
    assert list(run["agents"]) == ["shadow", "hiro"]
    assert run["return"] == run["agents"]["shadow"]["return"] != run["agents"]["hiro"]["return"]


def test_each_member_of_a_population_has_batches_of_its_own(tmp_path):
    assert tiny_run(tmp_path, "switching-ensemble").status["rows_sampled"] == {"ensemble": {"ensemble": 5 * 135 * 16}}


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("hiro", {"high.correction": True}),
        ("hiro", {"shared_network": True, "preset": "paper"}),
        ("explore-exploit", {"shared_network": True}),
        ("switching-ensemble", {"shared_network": True}),
    ],
)
def test_a_run_extended_step_by_step_equals_one_made_at_once(tmp_path, method, settings):
    for steps in (360, 720, 1080):
        extended = tiny_run(tmp_path / "extended", method, settings=settings | {"steps": steps})
    assert extended.status["resumed_from_steps"] == 720
    assert essence(extended) == essence(tiny_run(tmp_path / "whole", method, settings=settings))


def test_the_best_weights_are_played_again_on_fresh_episodes_also_after_a_resume(tmp_path):
    def ended(name, *stops):
        for steps in stops:
            run = tiny_run(tmp_path / name, "td3", settings={"steps": steps, "eval_every": 180, "flat.actor_lr": 0.3})
        return checkpoints.latest(RunFolder(run.path))

    whole, resumed = ended("whole", 1080), ended("resumed", 900, 1080)
    top = max(whole.progress.evaluations, key=lambda each: (each.outcomes["success"], each.outcomes["return"]))
    (best,), (again,) = whole.progress.best, resumed.progress.best
    assert best.steps == top.steps < 1080 and best.outcomes["return"] != top.outcomes["return"]
    assert (again.steps, again.outcomes) == (best.steps, best.outcomes)
    assert [name for name in whole.arrays if "best" in name] == [f"best.{top.steps}.flat"]


def test_a_crash_at_any_write_loses_and_doubles_nothing(tmp_path):
    settings = {"steps": 900, "eval_every": 180, "replay_steps": 360, **EVERY_ROUND}
    expected = essence(tiny_run(tmp_path / "whole", settings=settings))
    for writes in range(4, 48, 5):  # test_stored_work.py fails every single operation of a smaller run
        with power_cut(writes):
            tiny_run(tmp_path / str(writes), settings=settings)
        assert status(tmp_path / str(writes))[0]["state"] in ("interrupted", "waiting")
        assert essence(tiny_run(tmp_path / str(writes), settings=settings)) == expected


@pytest.mark.parametrize("victim", ["manifest.json", "learner.hiro.safetensors", "*.parquet", "*.arrow"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, victim):
    run = tiny_run(tmp_path / "damaged", settings={"steps": 720, **EVERY_ROUND})
    newest = max(run.path.rglob(victim))
    content = newest.read_bytes()
    newest.write_bytes(content.replace(b'"rounds": 4', b'"rounds": 5') if victim == "manifest.json" else content[:-9])
    resumed = tiny_run(tmp_path / "damaged")
    assert resumed.status["resumed_from_steps"] == 540
    assert essence(resumed) == essence(tiny_run(tmp_path / "whole"))


def test_a_finished_run_whose_weights_are_damaged_says_so_and_the_same_call_mends_it(tmp_path, caplog):
    run = tiny_run(tmp_path, settings=EVERY_ROUND)
    expected, newest = essence(run), max(tmp_path.rglob("weights.safetensors"))
    newest.write_bytes(b"")
    assert run.evaluate()["trained_steps"] == 900 and str(newest) in caplog.text
    assert essence(tiny_run(tmp_path)) == expected and run.evaluate()["trained_steps"] == 1080


def test_old_metrics_that_are_damaged_cost_only_their_own_rows(tmp_path):
    run = tiny_run(tmp_path / "damaged", settings={"steps": 720, **EVERY_ROUND})
    (run.path / "attempts/0001/metrics/000002.parquet").write_bytes(b"")
    assert run.evaluate()["trained_steps"] == 720
    resumed, whole = essence(tiny_run(run.path)), essence(tiny_run(tmp_path / "whole"))
    assert {steps for _, steps, _ in set(whole.pop("metrics")) - set(resumed.pop("metrics"))} == {180}
    assert resumed == whole and len(list(run.path.rglob("manifest.json"))) == 2


@pytest.mark.parametrize(("file", "state"), [("run.json", "failed"), ("attempts/0001/status.json", "interrupted")])
def test_a_changed_key_shows_in_the_status_and_hides_no_other_run(tmp_path, file, state):
    path = tiny_run(tmp_path / "a", settings={"steps": 1}).path / file
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    path.write_text(path.read_text().replace('"steps": ', '"stepr": ').replace('"steps":{"hrl"', '"steps":{"hrm"'))
    assert [run["state"] for run in status(tmp_path)] == [state, "done"]


def test_a_file_that_does_not_fit_is_named_and_leaves_no_part_behind(tmp_path):
    expected = essence(tiny_run(tmp_path / "whole"))
    tiny_run(tmp_path / "run", settings={"steps": 360})
    words = command("train", "hiro", REACH, "--out", tmp_path / "run", "--in-process", settings=tiny())
    result = finish(start(words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))))
    assert result.returncode == 1 and re.search("File too large.*\n.* at 360 steps is kept", result.stderr)
    assert status(tmp_path / "run")[0]["state"] == "failed"
    assert essence(tiny_run(tmp_path / "run")) == expected and not list(tmp_path.rglob("*.partial"))


def test_without_a_whole_checkpoint_the_run_stops_and_nothing_is_lost(tmp_path):
    for path in tiny_run(tmp_path, settings=EVERY_ROUND).path.rglob("weights.safetensors"):
        path.write_bytes(b"")
    before = snapshot(tmp_path)
    with pytest.raises(RunError, match=r"damaged: .*weights.safetensors"):
        tiny_run(tmp_path, settings={"steps": 2000})
    assert snapshot(tmp_path).items() >= before.items() and status(tmp_path)[0]["state"] == "failed"


@pytest.mark.parametrize(("keep", "keys"), [(False, range(48, 60)), (True, range(60))])
def test_the_disk_holds_two_checkpoints_and_the_episodes_that_they_need(tmp_path, keep, keys):
    tiny_run(tmp_path, settings={"steps": 3600, "keep_episodes": keep, **EVERY_ROUND}, shards=2)
    assert len(list(tmp_path.glob("attempts/*/checkpoints/*"))) == 2
    assert sorted(key for path in tmp_path.rglob("*.arrow") for key, _ in read_log(path)) == list(keys)


def test_another_experiment_is_refused_by_what_differs(tmp_path):
    tiny_run(tmp_path)
    before = snapshot(tmp_path)
    for method, settings, message in [
        ("hiro", {"seed": 1, "low.tau": 0.5}, "low.tau is 0.01 there and 0.5 here; seed is 0 there and 1 here"),
        ("hiro", {"task.args.scale": 2}, "task.args.scale is None there and 2 here"),
        ("hiro", {"preset": "paper"}, "preset is 'fast' there and 'paper' here. Choose"),
        ("td3", {}, "method is 'hiro' there and 'td3' here. Choose"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            tiny_run(tmp_path, method, settings=settings)
    tiny_run(tmp_path, settings={"steps": 200})  # the same experiment, and already further than that
    assert snapshot(tmp_path) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    for out in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(InputError, match="neither a run nor an empty folder"):
            tiny_run(out)
    assert snapshot(tmp_path) == {tmp_path / "thesis.tex": b"years of work"}


def test_the_source_of_a_users_method_is_part_of_the_experiment(tmp_path):
    source, file = (ROOT / "examples/count_explorer.py").read_text(), tmp_path / "mine.py"
    file.write_text(source)
    tiny_run(tmp_path / "run", f"{file}:explorer", settings={"steps": 360})
    file.write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))  # the same text, saved on Windows
    assert tiny_run(tmp_path / "run", f"{file}:explorer").status["steps"] == 1080
    file.write_text(source.replace("np.sqrt", "np.cbrt"))
    with pytest.raises(InputError, match="source has changed"):
        tiny_run(tmp_path / "run", f"{file}:explorer")


@pytest.mark.parametrize("header", ["", "from __future__ import annotations\n"], ids=["deferred", "quoted"])
def test_the_files_that_a_method_imports_are_part_of_it_and_travel_with_the_run(tmp_path, header):
    code = tmp_path / "code"
    code.mkdir()
    (code / "mine.py").write_text(
        f"{header}from echelon.orchestration import HiroSettings, hiro\n"
        "from my_helper import PERIOD\n"
        "def mine(s: HiroSettings, task: OnlyForTypeCheckers):\n"
        "    return hiro(s.model_copy(update={'c_expl': PERIOD}), task)\n"
    )
    (code / "my_helper.py").write_text("PERIOD = 5")
    expected = tiny_run(tmp_path / "run", f"{code}/mine.py:mine").evaluate()
    (code / "my_helper.py").write_text("PERIOD = 20")
    with pytest.raises(InputError, match="source has changed"):
        tiny_run(tmp_path / "run", f"{code}/mine.py:mine", settings={"steps": 2000})
    assert load(tmp_path / "run", allow_import=True).evaluate() == expected


def test_the_default_folder_is_the_same_only_for_the_same_experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = {"in_process": True, "progress": False, "steps": 1}
    paths = [train("td3", REACH, **quick, **keys).path for keys in ({}, {"c_rew": 1}, {"c_rew": 2}, {"seed": 1})]
    assert paths[0] == paths[1] == tmp_path / "results/td3-tests-toys-Reach-v0-seed0"
    assert len(set(paths)) == 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("observation", "Faulty-v0 gave a non-finite observation"),
        ("reward", "Faulty-v0 has a non-finite reward"),
        ("raise", "collector-0 failed: ValueError: the gearbox broke"),
        ("hang", "collector-0 gave no answer in 3 s"),
    ],
)
def test_a_faulty_environment_stops_the_run_by_name_and_the_last_checkpoint_resumes(
    tmp_path, monkeypatch, fault, message
):
    trigger, task = tmp_path / "trigger", "tests.toys:Faulty-v0"
    settings = {"task.args.fault": fault, "task.args.trigger": str(trigger), "eval_every": 5000, "timeout_seconds": 3}
    commit = checkpoints.commit

    def commit_then_break(folder, place, checkpoint):
        if checkpoint.progress.rounds == 2:
            trigger.touch()
        return commit(folder, place, checkpoint)

    with monkeypatch.context() as patch, pytest.raises(RunError, match=message):
        patch.setattr(checkpoints, "commit", commit_then_break)
        tiny_run(tmp_path / "run", task=task, settings=settings | EVERY_ROUND, collectors=1)
    (failed,) = status(tmp_path)
    assert failed["state"] == "failed" and message in failed["error"]
    trigger.unlink()
    resumed = tiny_run(tmp_path / "run", task=task, settings=settings)
    assert resumed.status["resumed_from_steps"] == 360
    assert essence(resumed) == essence(tiny_run(tmp_path / "sound", task=task, settings=settings))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"the gearbox broke \(toys.py, line"),
        ("quit", "SystemExit"),
        ("hang", "no answer in 0.5 s"),
        ("observation", "non-finite observation"),
        ("shape", "an observation of 5 values, after one of 4"),
    ],
)
def test_a_faulty_environment_is_named_at_its_first_trial_and_in_an_evaluation(tmp_path, fault, message):
    trigger, task = tmp_path / "trigger", "tests.toys:Faulty-v0"
    settings = {"task.args.fault": fault, "task.args.trigger": str(trigger), "steps": 1}
    run = tiny_run(tmp_path / "run", "td3", task, settings)
    trigger.touch()
    timeout = 0.5 if fault == "hang" else 60
    with pytest.raises((InputError, RunError), match=f"Faulty-v0.*{message}"):
        tiny_run(tmp_path / "other", "td3", task, settings | {"timeout_seconds": timeout})
    assert not (tmp_path / "other").exists()
    with pytest.raises(RunError, match=f"evaluator-0.*{message}"):
        run.evaluate(timeout_seconds=timeout)
    trigger.unlink()  # which lets a hung thread end


def test_every_environment_is_closed(tmp_path):
    tiny_run(tmp_path, task="tests.toys:Counted-v0").evaluate()
    gc.collect()
    assert toys.Counted.made > 5 and toys.Counted.made == toys.Counted.closed


def test_a_non_finite_loss_stops_the_run_and_is_never_saved(tmp_path):
    with pytest.raises(RunError, match=r"learner-hiro failed: .* of network high is (nan|inf)"):
        tiny_run(tmp_path, settings={"high.critic_lr": 1e37, **EVERY_ROUND})
    assert checkpoints.latest(RunFolder(tmp_path)).progress.updates == {"low": 0, "high": 0}


def test_an_environment_that_ignores_its_seed_trains_resumes_and_is_marked(tmp_path):
    for steps in (360, 720):
        run = tiny_run(tmp_path / "unseeded", task="tests.toys:Unseeded-v0", settings={"steps": steps})
    assert (run.status["steps"], run.status["repeatable"]) == (720, False)
    assert tiny_run(tmp_path / "seeded").status["repeatable"]


def test_each_attempt_records_its_hardware_and_versions(tmp_path):
    record = json.loads((tiny_run(tmp_path).path / "attempts/0001/attempt.json").read_text())
    assert record["blas_kernels"] and all(record["blas_kernels"])
    assert record["cores"] and record["versions"].keys() >= {"python", "torch", "numpy", "mujoco", "echelon-rl"}


def test_visits_count_every_step(tmp_path):
    tiny_run(tmp_path, "shadow")
    run = load(tmp_path)
    cells = {row["name"]: row["value"] for row in run.metrics.to_pylist()}
    for table, grid in run.visits.items():
        assert sum(grid["steps"].to_pylist()) == 1080
        assert cells[f"collect/{table}/cells_visited"] == len(grid) > 20
