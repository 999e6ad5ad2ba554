import csv

from echelon.reports.exports import data_files
from tests.reports.invented import findings, invent, seeds

HIGH = [0.9, 0.8, 1.0]


def test_interquartile_means_are_at_equal_steps_and_count_the_runs_that_fall_short(tmp_path):
    for task in ("AntMaze", "AntPush"):
        seeds(tmp_path, "hiro", task, HIGH)
    invent(tmp_path, "td3", "AntMaze", [0] * 5 + [1] * 5)
    invent(tmp_path, "td3", "AntMaze", [1], seed=1)
    both, maze, _ = findings(tmp_path).rankings
    assert both.title == "AntMaze, AntPush" and [each.label for each in both.aggregates] == ["hiro"]
    assert (maze.steps, maze.aggregates[1].scores, maze.aggregates[1].runs) == ("500k", [0], 2)


def test_the_best_score_is_from_fresh_episodes_or_says_that_it_is_not(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [0, 1, 0.5], best=[(2, 0.8)])
    invent(tmp_path, "td3", "AntMaze", [0, 1, 0.5])
    assert [(each.best, each.reevaluated) for each in findings(tmp_path).scores] == [(0.8, True), (1, False)]
    assert [(each.best, each.reevaluated) for each in findings(tmp_path, 100_000).scores] == [(0, False), (0, False)]


def test_a_seed_whose_task_never_told_of_success_counts_as_a_failure(tmp_path):
    invent(tmp_path, "td3", "Game-v0", [{"return": 1, "success": 1}] * 5, seed=0)
    invent(tmp_path, "td3", "Game-v0", [{"return": 0}] * 5, seed=1)
    assert [score.final for score in findings(tmp_path).scores] == [0.5]


def test_a_pool_of_tasks_that_are_read_at_different_steps_has_no_one_number_of_steps(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1, 1])
    invent(tmp_path, "hiro", "AntPush", [1])
    rows = csv.DictReader(data_files(findings(tmp_path))["interquartile-means.csv"].decode().splitlines())
    assert [row["steps"] for row in rows] == ["", "200000", "100000"]


def test_tasks_that_end_within_a_round_of_each_other_have_one_number_of_steps_on_the_page_and_in_the_files(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1] * 100)
    invent(tmp_path, "hiro", "AntPush", [1] * 101)
    both = findings(tmp_path).rankings[0]
    assert (both.steps, both.common_steps) == ("10.1M", 10_100_000)
