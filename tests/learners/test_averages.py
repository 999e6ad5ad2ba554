"""Running averages of published weights."""

import numpy as np
import pytest

from echelon.learners.averages import moved_average


def after_bursts(values, horizon):
    average = {}
    for number, value in enumerate(values):
        average = moved_average(average, {"w": np.float32([value])}, range(10 * number, 10 * number + 10), horizon)
    return average["w"].item()


def test_an_average_is_the_plain_mean_until_its_horizon_and_then_forgets():
    assert after_bursts([1, 2, 6], horizon=100) == pytest.approx(3)
    assert after_bursts([0, 0, 0, 0, 8, 8], horizon=20) == pytest.approx(6)
    assert after_bursts([1, 2, 6], horizon=5) == pytest.approx(6)


def test_flags_and_buffers_have_their_newest_values():
    old = {"gaussian": np.zeros(1, bool), "buffer.mask": np.float32([-np.inf, 0])}
    newest = {"gaussian": np.ones(1, bool), "buffer.mask": np.float32([-np.inf, 1])}
    np.testing.assert_equal(moved_average(old, newest, range(90, 100), horizon=100), newest)
