import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from echelon.envs.spaces import to_bounds

floats = st.floats(-1e6, 1e6, width=32)


@given(floats, floats, st.floats(-1.5, 1.5, width=32))
def test_action_bounds_are_never_passed(a, b, action):
    low, high = np.float32([min(a, b)]), np.float32([max(a, b)])
    assert low <= to_bounds(np.float32([action]), low, high) <= high
