import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.ranking.folds import assign_folds


@given(st.lists(st.sampled_from("abc"), min_size=1), st.integers(2, 6))
def test_every_class_is_spread_evenly(labels, folds):
    fold = assign_folds(labels, folds)
    for label in set(labels):
        assert np.ptp(np.bincount(fold[np.array(labels) == label], minlength=folds)) <= 1


def test_groups_stay_together_and_every_fold_gets_the_rare_class():
    groups, labels = np.arange(300) // 3, np.isin(np.arange(300), [1, 31, 62, 93, 200])
    fold = assign_folds(labels, 5, seed=3, groups=groups)
    assert (np.ptp(fold.reshape(-1, 3), axis=1) == 0).all()
    assert sorted(fold[labels]) == [0, 1, 2, 3, 4]
