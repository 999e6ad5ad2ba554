import gc
import tracemalloc

import numpy as np
import pytest
from scipy.stats import chisquare

from echelon.replay.episodes import Episodes
from echelon.replay.index import Block, TableIndex
from echelon.replay.log import LogWriter, read_log
from echelon.replay.sampler import request_batches
from echelon.replay.shard import Shard
from echelon.replay.windows import WindowSpec
from tests.rigs import Direct, Replay, numbered

SPEC = WindowSpec(1, ("observation",))


def uneven(folder, shards, capacity):
    """With two shards, one holds twenty times the other's steps."""
    folder.mkdir(exist_ok=True)
    replay = Replay(folder, shards, capacity)
    for key in range(10):
        replay.add(numbered([2 if key % 2 else 40], first=100 * key))
    return replay


@pytest.mark.parametrize(("capacity", "first_block"), [(1000, 0), (130, 3)])
def test_steps_are_drawn_uniformly_from_uneven_shards_also_after_eviction(tmp_path, capacity, first_block):
    drawn = uneven(tmp_path, 2, capacity).sample(SPEC, rows=50_000).first["observation"][:, 0]
    rows, counts = np.unique(drawn, return_counts=True)
    assert rows.tolist() == [100 * key + step for key in range(first_block, 10) for step in range(2 if key % 2 else 40)]
    assert chisquare(counts).pvalue > 0.01


def test_batches_do_not_depend_on_the_sharding(tmp_path):
    one, three = (uneven(tmp_path / str(shards), shards, 130).sample(SPEC) for shards in (1, 3))
    np.testing.assert_array_equal(one.first["observation"], three.first["observation"])


def test_each_batch_holds_the_rows_asked_of_each_table(tmp_path):
    replay = Replay(tmp_path, 2)
    for _ in range(3):
        replay.add(numbered([9]), "a").add(numbered([9], first=1000), "b")
    batches = [{"a": 3, "b": 1}, {"a": 2, "b": 2}, {"a": 4, "b": 0}]
    windows = request_batches(replay.shards, replay.tables, batches, SPEC, np.random.default_rng(0))()
    assert (windows.first["observation"][:, 0] >= 1000).reshape(3, 4).sum(axis=1).tolist() == [1, 2, 0]


def test_a_table_is_the_newest_whole_rounds_that_fit():
    index = TableIndex()
    for round, (a, b) in enumerate([(4, 4), (3, 3), (2, 2)]):
        index = index.after([Block(2 * round + 1, round, b, b), Block(2 * round, round, a, a)], capacity=15)
    assert (index.first_key, index.steps) == (2, 10)  # block 1 would fit, but not its whole round
    assert index.after([Block(6, 3, 99, 99)], capacity=15).steps == 99


def test_an_insert_that_is_sent_twice_is_stored_and_logged_once(tmp_path):
    shard = Shard(0, 1, 100, tmp_path)
    for key in (0, 1, 0, 1):
        shard.insert("t", key, numbered([3]), 0)
    ((_, last_key, path),) = shard.seal()
    assert (last_key, [key for key, _ in read_log(path)]) == (1, [0, 1])


def test_an_evicted_block_is_an_error_and_never_other_data(tmp_path):
    shard = uneven(tmp_path, 1, 50).shards[0].worker
    with pytest.raises(LookupError, match="block 0"):
        shard.gather("t", np.array([0]), np.array([0]), np.zeros(1), SPEC)


def test_any_number_of_shards_is_rebuilt_from_the_log(tmp_path):
    replay = uneven(tmp_path, 2, 130)
    expected = replay.sample(SPEC).first["observation"]
    paths = [path for shard in replay.shards for *_, path in shard.worker.seal()]
    replay.shards = [Direct(Shard(i, 3, 130, tmp_path / "new")) for i in range(3)]
    for shard in replay.shards:
        shard.worker.restore("t", paths, replay.tables["t"].first_key)
    np.testing.assert_array_equal(replay.sample(SPEC).first["observation"], expected)


def test_the_log_keeps_every_shape_and_type(tmp_path):
    columns = numbered([3]).columns | {"grid": np.arange(24, dtype=np.int16).reshape(4, 2, 3)}
    log = LogWriter(tmp_path, "log.arrow")
    log.append(7, Episodes(columns))
    log.close()
    ((key, episodes),) = read_log(log.path)
    assert key == 7
    for name, column in columns.items():
        np.testing.assert_array_equal(episodes.columns[name], column, strict=True)


@pytest.mark.slow
def test_memory_is_flat_once_replay_is_full(tmp_path):
    replay, used = Replay(tmp_path, capacity=20_000), []
    tracemalloc.start()
    for rounds in (60, 400):
        for _ in range(rounds):
            replay.add(numbered([500]))
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] < 1.1 * used[0]
