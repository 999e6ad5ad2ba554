from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from echelon.reports.statistics import band, interquartile_mean, standard_error, sum_of_means

SEEDS = st.integers(0, 2**32)
SIZES = st.integers(3, 8)


def plain_iqm(scores):
    cut = len(scores) // 4
    return np.mean(sorted(scores)[cut : len(scores) - cut])


@given(SEEDS, st.lists(st.integers(1, 2), min_size=1, max_size=9))
def test_the_interquartile_mean_pools_tasks_and_has_no_interval_from_two_seeds(seed, sizes):
    strata = np.split(np.random.default_rng(seed).random(sum(sizes)), np.cumsum(sizes)[:-1])
    assert interquartile_mean(strata) == (pytest.approx(plain_iqm(np.concatenate(strata))), None, None)


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_is_that_of_all_stratified_resamples_and_repeats(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.random(3), 5 + rng.random(4)
    every = [plain_iqm([*a, *b]) for a in product(one, repeat=3) for b in product(other, repeat=4)]
    _, low, high = estimate = interquartile_mean([one, other])
    assert np.quantile(every, 0.015) - 1e-9 <= low <= np.quantile(every, 0.035) + 1e-9
    assert np.quantile(every, 0.965) - 1e-9 <= high <= np.quantile(every, 0.985) + 1e-9
    assert interquartile_mean([one, other]) == estimate


@given(SEEDS, SIZES, SIZES)
def test_a_difference_has_welchs_interval(seed, n, m):
    rng = np.random.default_rng(seed)
    one, other = rng.random(n), 3 * rng.random(m)
    expected = stats.ttest_ind(one, other, equal_var=False).confidence_interval()
    assert sum_of_means([one, -other], [0, 0]) == pytest.approx((one.mean() - other.mean(), *expected))


def test_the_interval_of_a_sum_over_few_seeds_covers_the_truth_as_often_as_it_says():
    rng, spreads = np.random.default_rng(0), (0.1, 0.3, 0.2, 0.05)
    estimates = [sum_of_means([rng.normal(0, spread, 3) for spread in spreads], [0] * 4) for _ in range(600)]
    assert 0.93 < np.mean([low < 0 < high for _, low, high in estimates]) < 0.99


@given(SEEDS, SIZES)
def test_a_band_is_the_mean_and_its_standard_error(seed, n):
    x, values = np.arange(6.0), np.random.default_rng(seed).random((n, 6))
    found = band([(x, each) for each in values])
    assert found.mean == pytest.approx(values.mean(axis=0)) and found.error == pytest.approx(stats.sem(values))
    assert standard_error(values[:, 0]) == pytest.approx(stats.sem(values[:, 0]))


def test_a_band_interpolates_within_a_curve_and_never_beyond_it():
    found = band([(np.array([1.0, 3]), np.array([0.0, 1])), (np.array([2.0, 4]), np.array([0.0, 0]))])
    assert found.x.tolist() == [1, 2, 3, 4] and found.seeds.tolist() == [1, 2, 2, 1]
    assert found.mean.tolist() == [0, 0.25, 0.5, 0] and np.isnan(found.error[[0, 3]]).all()
