"""The columns that scoring adds to a table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from mailmargin.campaign.results import Prediction


def best_first(merit: np.ndarray) -> np.ndarray:
    """Positions from the highest merit down. Ties keep their order."""
    return np.argsort(-merit, kind="stable")


def prediction_columns(prediction: Prediction, first_row: int = 1) -> dict[str, np.ndarray]:
    rows = np.arange(first_row, first_row + len(prediction.score))
    columns = {"row": rows, "score": prediction.score, "probability": prediction.probability}
    if prediction.uplift is not None:
        columns["uplift"] = prediction.uplift
    return columns if prediction.amount is None else columns | {"expected_amount": prediction.amount}


def rank_columns(ranks: np.ndarray, total: int) -> dict[str, np.ndarray]:
    """`rank` counts from 1, and decile 1 is the best tenth of all `total` rows."""
    return {"rank": ranks, "decile": (ranks - 1) * 10 // max(total, 1) + 1}


def with_added(frame: pl.DataFrame, added: Mapping[str, np.ndarray | pl.Series]) -> pl.DataFrame:
    """The input's columns, then ours. Where the input already has a name, ours gives way."""
    return frame.with_columns(pl.Series(free_name(name, frame.columns), values) for name, values in added.items())


def free_name(name: str, taken: list[str]) -> str:
    while name in taken:
        name = f"mailmargin_{name}"
    return name


def ranked(frame: pl.DataFrame, prediction: Prediction) -> pl.DataFrame:
    """A whole table in memory, best prospect first."""
    order = best_first(prediction.score)
    added = {name: values[order] for name, values in prediction_columns(prediction).items()}
    return with_added(frame[order], added | rank_columns(np.arange(1, len(order) + 1), len(order)))
