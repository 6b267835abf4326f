"""Synthetic rows with every kind of column that C4.5 and RIPPER take."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

NOMINAL = (3, 4)
AWKWARD_ROWS = arrays(
    float,
    (40, 3),
    elements=st.sampled_from([np.nan, -1e308, -1, 0, 1, np.nextafter(1, 2), 2, 1e308]),
    fill=st.nothing(),
)


def mixed_rows(rows, seed, unknown=0.0):
    """Two continuous columns, word counts, two nominal columns, and 8% wrong labels."""
    random = np.random.default_rng(seed)
    X = np.column_stack(
        [
            random.normal(size=(rows, 2)).round(2),
            random.poisson(0.7, rows),
            random.integers(0, 5, rows),
            random.integers(0, 3, rows),
        ]
    )
    truth = ((X[:, 0] > 0.4) & (X[:, 2] > 0)) | ((X[:, 3] == 2) & (X[:, 1] < 0.3)) | ((X[:, 4] == 1) & (X[:, 0] < -1))
    X[random.random(X.shape) < unknown] = np.nan
    return X, truth ^ (random.random(rows) < 0.08)
