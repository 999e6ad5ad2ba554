"""Whole runs whose learners are on a GPU keep the guarantees."""

import os
import subprocess
from pathlib import Path

import pytest

from echelon.orchestration import catalogue, load, suite
from tests.learners.rigs import needs_cuda
from tests.rigs import REACH, ROOT, command, essence, tiny, tiny_run

pytestmark = [needs_cuda, pytest.mark.slow]
AWKWARD = f"{ROOT}/tests/methods/own_models.py:awkward"
CASES = [
    *((method, {}) for method in catalogue()["methods"]),
    ("hiro", {"shared_network": True, "high.correction": True}),
    ("hiro", {"low.algorithm": "sac", "high.algorithm": "sac", "shared_network": True}),
    ("shadow", {"flat.algorithm": "sac"}),
    ("switching-ensemble", {"flat.algorithm": "sac"}),
    (AWKWARD, {"high.algorithm": "sac", "high.correction": True}),
    (f"{ROOT}/examples/own_architecture.py:residual_td3", {}),
]


@pytest.mark.parametrize(("method", "settings"), CASES, ids=lambda value: Path(str(value)).name)
def test_a_resume_with_other_collectors_changes_no_weight(tmp_path, method, settings):
    settings = settings | {"device": "cuda"}
    whole = tiny_run(tmp_path / "whole", method, settings=settings | {"steps": 1440}, collectors=1)
    tiny_run(tmp_path / "halves", method, settings=settings | {"steps": 720})
    halves = tiny_run(tmp_path / "halves", method, settings=settings | {"steps": 1440}, collectors=3)
    assert all(whole.status["updates"].values())
    assert essence(halves) == essence(whole)


def test_a_population_repeats_and_its_seeds_differ(tmp_path):
    file = tmp_path / "three.toml"
    file.write_text(f"methods = 'hiro'\ntasks = {REACH!r}\nseeds = 3\npopulation = true")

    def weights(out, steps):
        settings = tiny(device="cuda", steps=steps)
        runs = suite(file, out=tmp_path / out, settings=settings, in_process=True, progress=False)
        return [load(run["path"]).status["weights_sha256"] for run in runs]

    whole = weights("whole", 1080)
    weights("halves", 360)
    assert weights("halves", 1080) == whole and len(set(whole)) == 3


@pytest.mark.parametrize(
    ("method", "settings"), [("hiro", {}), (AWKWARD, {"high.algorithm": "sac"})], ids=["mlp", "own"]
)
def test_a_machine_without_a_gpu_plays_the_run(tmp_path, method, settings):
    tiny_run(tmp_path, method, settings=settings | {"device": "cuda"})
    words = command("eval", tmp_path, "--episodes", 2, "--import")
    played = subprocess.run(words, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert played.returncode == 0, played.stderr
