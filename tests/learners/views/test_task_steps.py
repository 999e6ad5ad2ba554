"""What a flat agent is taught."""

import pytest

from tests.learners.views.rigs import COUNTER, by_step, taught
from tests.rigs import experiment


@pytest.mark.parametrize(
    ("ends_after", "flat", "rewards", "discounts"),
    [
        (9, {"gamma": 1}, [7, 14, 12, 8], [1, 1, 1, 1]),
        (9, {"gamma": 0.5}, [3, 6, 8, 8], [0.125, 0.125, 0.25, 0.5]),
        (4, {"gamma": 0.5}, [3, 6, 8, 8], [0.125, 0, 0, 0]),
        (9, {"gamma": 0.5, "discount_once": True}, [7, 14, 12, 8], [0.5] * 4),
    ],
)
def test_three_step_windows_stop_at_the_end_and_bootstrap_unless_it_terminated(
    tmp_path, ends_after, flat, rewards, discounts
):
    planned = experiment(
        "td3", COUNTER, c_rew=3, flat={"reward_scale": 1, **flat}, task={"args": {"ends_after": ends_after}}
    )
    assert by_step(taught(tmp_path, planned, "flat")[1]) == [rewards, discounts, [3, 4, 4, 4]]
