"""Estimators that a release pickled still load, answer as they did, and can be cloned."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

# Each case is (the pickle, a method, synthetic rows, what that release's method gave for them).
CASES = {
    f"{fixture.name.split('.')[0]} {name}": case
    for fixture in sorted((Path(__file__).parent / "fixtures").glob("estimators-*.pickle.gz"))
    for name, case in pickle.loads(gzip.decompress(fixture.read_bytes())).items()
}


@pytest.mark.parametrize("name", CASES)
def test_a_released_pickle_answers_as_it_did(name):
    pickled, method, rows, expected = CASES[name]
    estimator = pickle.loads(pickled)
    for copy in (estimator, pickle.loads(pickle.dumps(estimator))):
        answer = getattr(copy, method)(rows)
        np.testing.assert_allclose(answer.toarray() if sparse.issparse(answer) else answer, expected, atol=1e-5)
    assert repr(clone(estimator)) == repr(estimator)  # So it has every parameter that today's class has.
