"""Which messages to ask about first."""

import numpy as np


def most_informative_first(rows: np.ndarray, margins: np.ndarray, *, ham: int, spam: int) -> np.ndarray:
    return rows[np.argsort(np.abs(margins))]
