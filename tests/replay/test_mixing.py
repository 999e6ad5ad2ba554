from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echelon.replay.mixing import Mixer


def test_seventy_thirty_of_128_rows():
    mixer = Mixer({"shadow": 0.7, "hrl": 0.3}, 128)
    assert Counter(mixer.next()["shadow"] for _ in range(5)) == {90: 3, 89: 2}
    assert mixer.rows == {"shadow": 448, "hrl": 192}


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=9).filter(any), st.integers(1, 130))
def test_each_batch_and_the_total_are_within_one_row_of_every_share(weights, batch):
    mixer = Mixer(dict(enumerate(weights)), batch)
    for batches in range(1, 80):
        counts = mixer.next()
        assert sum(counts.values()) == batch
        for table, weight in enumerate(weights):
            share = Fraction(weight * batch, sum(weights))
            assert abs(counts[table] - share) < 1
            assert abs(mixer.rows[table] - share * batches) < 1
