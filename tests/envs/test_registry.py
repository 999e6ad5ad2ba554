import subprocess
import sys

import gymnasium
import pytest

from echelon.envs.registry import summaries, task_name


@pytest.mark.parametrize("name", summaries())
def test_every_task_has_a_gymnasium_id_that_names_it(name):
    env_id = f"echelon/{name}-v0"
    assert env_id in gymnasium.registry
    assert task_name(env_id) == name


def test_registering_the_tasks_loads_no_simulator_or_renderer():
    script = "import sys, echelon.envs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120).split()
    assert not {"mujoco", "minigrid", "PIL"} & set(loaded)
