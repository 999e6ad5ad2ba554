"""What a high level is taught."""

import pytest

from tests.learners.views.rigs import COUNTER, by_step, taught
from tests.rigs import experiment


@pytest.mark.parametrize("method", ["hiro", "options"])
@pytest.mark.parametrize(("gamma_steps", "discount"), [(0, 0.5), (3, 0.5), (1, 0.125)])
def test_a_high_level_sums_c_train_rewards_from_each_decision_and_discounts_once(
    tmp_path, method, gamma_steps, discount
):
    high = {"gamma": 0.5, "gamma_steps": gamma_steps, "reward_scale": 1}
    planned = experiment(method, COUNTER, c_train=3, c_expl=2, high=high, task={"position": [0]})
    assert by_step(taught(tmp_path, planned, "high")[1]) == [[7, 12], [discount] * 2, [3, 4]]
