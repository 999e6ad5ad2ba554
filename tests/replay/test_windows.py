import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echelon.replay.windows import WindowSpec
from tests.rigs import Replay, numbered

ALL = ("observation",)


@given(
    blocks=st.lists(st.lists(st.integers(1, 12), min_size=1, max_size=3), min_size=1, max_size=12),
    steps=st.integers(1, 6),
    capacity=st.integers(1, 80),
    shards=st.integers(1, 3),
    terminated=st.booleans(),
)
def test_windows_equal_a_plain_loop_however_the_rings_wrap_and_grow(blocks, steps, capacity, shards, terminated):
    with tempfile.TemporaryDirectory() as folder:
        replay, remaining = Replay(Path(folder), shards, capacity), []
        for lengths in blocks:
            episodes = numbered(lengths, len(remaining), terminated)
            remaining += episodes.columns["remaining"].tolist()
            replay.add(episodes)
        windows = replay.sample(WindowSpec(steps, ALL, ALL, ("reward",), ALL, track=(1,)), rows=60)
    for i, (row, step) in enumerate(windows.first["observation"].astype(int)):
        length = min(steps, remaining[row])
        assert windows.steps[i] == length > 0
        assert windows.last["observation"][i].tolist() == [row + length, step + length]
        assert windows.every["reward"][i].tolist() == [2 ** (step + t) * (t < length) for t in range(steps)]
        assert windows.track[i, :, 0].tolist() == [step + min(t, length) for t in range(steps + 1)]
        assert windows.discount[i] == (not (terminated and length == remaining[row]))
        assert row < windows.later["observation"][i, 0] <= row + remaining[row]


def test_decision_windows_start_at_decisions_only(tmp_path):
    windows = Replay(tmp_path).add(numbered([25, 7], period=10)).sample(WindowSpec(10, ALL, at_decisions=True))
    assert set(map(tuple, windows.first["observation"])) == {(0, 0), (10, 10), (20, 20), (26, 0)}


def test_later_rows_cover_the_rest_of_the_episode(tmp_path):
    windows = Replay(tmp_path).add(numbered([4, 4])).sample(WindowSpec(1, ALL, later=ALL))
    pairs = zip(windows.first["observation"][:, 1], windows.later["observation"][:, 1], strict=True)
    assert set(pairs) == {(a, b) for a in range(4) for b in range(a + 1, 5)}


def test_replay_shares_no_memory_with_senders_or_batches(tmp_path):
    episodes, cut = numbered([5]), WindowSpec(2, ALL, ALL, ALL)
    replay = Replay(tmp_path).add(episodes)
    batch = replay.sample(cut)
    expected = batch.first["observation"].copy()
    for array in (*episodes.columns.values(), *batch.first.values(), *batch.last.values(), *batch.every.values()):
        array[:] = 0
    assert expected.any()
    np.testing.assert_array_equal(replay.sample(cut).first["observation"], expected)


@pytest.mark.parametrize("shards", [1, 3])
def test_windows_start_uniformly_at_a_levels_own_decisions_however_they_are_sharded(tmp_path, shards):
    replay = Replay(tmp_path, shards, capacity=45)
    for first, lengths in [(0, [30]), (100, [21]), (200, [1, 2]), (300, [13])]:
        episodes = numbered(lengths, first, period=2)
        episodes.columns["decision.top"] = numbered(lengths, period=10).columns["decision"]
        replay.add(episodes)
    windows = replay.sample(WindowSpec(10, ALL, track=(1,), at_decisions="decision.top", track_stride=5), rows=7000)
    starts = np.array([100, 110, 120, 200, 202, 300, 310])  # the first block has been evicted
    np.testing.assert_array_equal(windows.first["observation"][:, 0], np.random.default_rng(0).choice(starts, 7000))
    assert set(map(tuple, windows.track[..., 0])) >= {(0, 5, 10), (10, 13, 13), (20, 21, 21)}
    with pytest.raises(LookupError, match=r'did you mean "decision\.top"'):
        replay.sample(WindowSpec(1, at_decisions="decision.tip"))
