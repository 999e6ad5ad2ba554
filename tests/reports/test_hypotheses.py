import shutil

import numpy as np
import pytest
from scipy import stats

from tests.reports.invented import findings, invent, seeds

HIGH, LOW = [0.9, 0.8, 1.0], [0.1, 0.3, 0.2]


def verdict(top, key, limit=None):
    return next(each for each in findings(top, limit).verdicts if each.hypothesis.key == key)


def said(top, key, limit=None):
    found = verdict(top, key, limit)
    return found.verdict, found.reason


def horizons(top, usual, other, task="AntPush", key="c_train", **settings):
    seeds(top, "hiro", task, usual)
    seeds(top, "hiro", task, other, **{key: 1}, **settings)


@pytest.mark.parametrize(
    ("usual", "other", "expected"),
    [
        (HIGH, LOW, ("supported", "helps")),
        (LOW, HIGH, ("contradicted", "harms")),
        ([1] * 5, [0.98] * 5, ("contradicted", "no effect")),
        ([1] * 3, [1] * 3, ("undecided", "too uncertain")),
        ([1, 0, 1], [0, 0, 1], ("undecided", "too uncertain")),
        ([1] * 9, [0] * 2, ("undecided", "fewer than 3 seeds")),
        ([0] * 9, [0] * 9, ("undecided", "neither side has learned the task")),
    ],
)
def test_a_verdict_follows_the_evidence(tmp_path, usual, other, expected):
    horizons(tmp_path, usual, other)
    assert said(tmp_path, "H1") == expected
    assert verdict(tmp_path, "H1").effect.value == pytest.approx(np.mean(usual) - np.mean(other))
    assert said(tmp_path, "H2") == ("undecided", "no runs to compare")


def test_the_effect_is_on_the_last_fifth_of_the_steps_with_welchs_interval(tmp_path):
    curves = np.random.default_rng(0).random((2, 4, 10))
    for c_train, seed in np.ndindex(2, 4):
        invent(tmp_path, "hiro", "AntPush", curves[c_train, seed].tolist(), seed=seed, c_train=(10, 1)[c_train])
    finals = curves[..., 8:].mean(axis=-1)
    interval = stats.ttest_ind(*finals, equal_var=False).confidence_interval()
    found = verdict(tmp_path, "H1")
    assert found.effect == pytest.approx((finals[0].mean() - finals[1].mean(), *interval)) and found.seeds == [4, 4]


def test_unequal_lengths_are_compared_at_equal_steps_and_decide_only_when_cut(tmp_path):
    seeds(tmp_path, "hiro", "AntPush", HIGH)
    for seed, score in enumerate(LOW):
        invent(tmp_path, "hiro", "AntPush", [score] * 5 + [1] * 5, seed=seed, c_train=1)
    assert said(tmp_path, "H1") == ("undecided", "unequal lengths")
    assert verdict(tmp_path, "H1").effect.value == pytest.approx(0.7)
    assert said(tmp_path, "H1", limit=500_000) == ("supported", "helps")


@pytest.mark.parametrize("state", ["failed", "waiting", "interrupted"])
def test_a_seed_that_did_not_finish_withholds_the_verdict(tmp_path, state):
    horizons(tmp_path, HIGH, LOW)
    invent(tmp_path, "hiro", "AntPush", [], seed=3, state=state)
    assert said(tmp_path, "H1") == ("undecided", "unfinished runs")


def test_copies_of_a_run_are_one_seed(tmp_path):
    horizons(tmp_path / "a", HIGH[:1], LOW[:1])
    for copy in "bc":
        shutil.copytree(tmp_path / "a", tmp_path / copy)
    assert said(tmp_path, "H1") == ("undecided", "fewer than 3 seeds")
    assert sum("Not counted" in run.note for run in findings(tmp_path).runs) == 4


@pytest.mark.parametrize(
    "also", [{"low": {"tau": 0.5}}, {"preset": "paper"}, {"c_expl": 1}, {"task_settings": {"evaluation_goal": [8, 8]}}]
)
def test_runs_that_differ_in_more_than_the_contrast_are_not_compared(tmp_path, also):
    horizons(tmp_path, HIGH, LOW, **also)
    assert verdict(tmp_path, "H1").comparisons == []


def test_settings_that_change_no_weights_do_not_part_runs(tmp_path):
    horizons(tmp_path, HIGH, LOW, eval_episodes=7, checkpoint_seconds=5)
    assert said(tmp_path, "H1") == ("supported", "helps")


def test_methods_are_compared_where_the_settings_that_they_share_agree(tmp_path):
    seeds(tmp_path, "explore-exploit", "AntPush", HIGH)
    seeds(tmp_path, "hiro", "AntPush", HIGH)
    seeds(tmp_path, "td3", "AntPush", HIGH, c_rew=1)
    assert "on AntPush the runs also differ in c_rew" in [reason for _, reason in verdict(tmp_path, "H4").absent]
    seeds(tmp_path, "td3", "AntPush", LOW)
    found = verdict(tmp_path, "H4")
    assert [each.other.label for each in found.comparisons] == ["td3 c_rew=3", "hiro"]
    assert found.verdict == "supported" and found.counted == found.comparisons[:1]


def test_two_methods_may_each_have_their_own_range_of_subgoals(tmp_path):
    seeds(tmp_path, "hiro", "AntPush", HIGH, subgoal_range=0.3)
    seeds(tmp_path, "explore-exploit", "AntPush", HIGH, subgoal_range=1)
    assert [each.other.method for each in verdict(tmp_path, "H4").comparisons] == ["hiro"]


def test_a_rival_that_two_comparisons_share_adds_no_certainty(tmp_path):
    seeds(tmp_path, "td3", "AntPush", [0.1, 0.5, 0.3])
    for c_switch in (10, 100):
        seeds(tmp_path, "explore-exploit", "AntPush", [0.5] * 3, c_switch=c_switch)
    value, low, _ = verdict(tmp_path, "H4").effect
    assert value - low > stats.t.ppf(0.975, 2.2) * stats.sem([0.1, 0.5, 0.3])


def test_tasks_that_disagree_leave_it_undecided(tmp_path):
    horizons(tmp_path, HIGH, LOW)
    horizons(tmp_path, LOW, HIGH, "AntBlock")
    assert said(tmp_path, "H1") == ("undecided", "the comparisons disagree")


def test_no_effect_is_not_claimed_of_a_slower_learner_that_catches_up(tmp_path):
    seeds(tmp_path, "hiro", "AntPush", [1] * 5)
    for seed in range(5):
        invent(tmp_path, "hiro", "AntPush", [0, 0, 0, 1, 1], seed=seed, c_train=1)
    assert said(tmp_path, "H1") == ("undecided", "level at the end, but not on the way")


def test_antmaze_alone_does_not_decide_semantic_training(tmp_path):
    for task, expected in (("AntMaze", "undecided"), ("AntPush", "supported")):
        for seed in range(3):
            invent(tmp_path, "shadow", task, {"hiro": [HIGH[seed]], "shadow": [LOW[seed]]}, seed=seed)
        assert verdict(tmp_path, "H3").verdict == expected


def test_a_hiro_agent_that_repeats_another_is_shown_and_counted_once(tmp_path):
    def shadows(share):
        for seed, score in enumerate([0.6, 1.0, 0.8]):
            curves = {"shadow": [0.2] * 5, "hiro": [score] * 5}
            invent(tmp_path, "shadow", "AntPush", curves, seed=seed, mix={"hrl": share})

    shadows(0.3)
    _, low, high = verdict(tmp_path, "H3").effect
    shadows(0.5)
    seeds(tmp_path, "hiro", "AntPush", [0.6, 1.0, 0.8])
    assert [each.agent for each in findings(tmp_path).series] == ["hiro", "shadow", "shadow"]
    assert verdict(tmp_path, "H3").effect[1:] == pytest.approx((low, high), abs=0.05)


def test_the_effect_at_the_best_checkpoint_is_on_fresh_episodes_only(tmp_path):
    for seed, (usual, other) in enumerate(zip(HIGH, LOW, strict=True)):
        invent(tmp_path, "hiro", "AntPush", [1, 0], seed=seed, best=[(1, usual)])
        invent(tmp_path, "hiro", "AntPush", [1, 0], seed=seed, best=[(1, other)], c_train=1)
        invent(tmp_path, "hiro", "AntPush", [1, 0], seed=seed, best=[(1, other)] * (seed > 0), c_expl=1)
    (fresh,), (lucky,) = (verdict(tmp_path, key).comparisons for key in ("H1", "H2"))
    interval = stats.ttest_ind(HIGH, LOW, equal_var=False).confidence_interval()
    assert fresh.effect.value == 0 and fresh.best_effect == pytest.approx((0.7, *interval))
    assert lucky.best_effect is None


def test_best_checkpoints_of_unequally_long_runs_are_not_compared(tmp_path):
    seeds(tmp_path, "hiro", "AntPush", HIGH, length=6, best=[(6, 0.9)])
    seeds(tmp_path, "hiro", "AntPush", HIGH, length=3, best=[(3, 0.2)], c_train=1)
    (comparison,) = verdict(tmp_path, "H1").comparisons
    assert comparison.effect.value == 0 and comparison.best_effect is None
