"""The columns that scoring adds to a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from mailmargin.campaign.results import Prediction
from mailmargin.campaign.tables.names import optional_column

REMOVED_BECAUSE = "removed_because"
_OUR_PREFIX = "mailmargin_"
_ON_EVERY_LIST = ("row", "score", "probability", "rank", "decile")
_ON_SOME_LISTS = ("uplift", "expected_amount", "expected_profit", "reason_1", "reason_2", "reason_3")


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
        name = _OUR_PREFIX + name
    return name


def our_column(columns: Sequence[str], name: str) -> str | None:
    """What a scored list calls our column `name`, if it has it."""
    return optional_column(columns, _OUR_PREFIX + name) or optional_column(columns, name)


def added_by_score(columns: Sequence[str]) -> list[str]:
    """Where a list had to call our column `mailmargin_score`, its plain `score` is the user's own."""
    prefixed = [name for name in columns if name.startswith(_OUR_PREFIX)]
    present = {name.removeprefix(_OUR_PREFIX) for name in columns} & set(_ON_EVERY_LIST)
    if len(present) < 3 and present != {"score", "probability"}:  # Many tables have a score or a decile of their own.
        return prefixed
    plain = [name for name in (*_ON_EVERY_LIST, *_ON_SOME_LISTS) if _OUR_PREFIX + name not in columns]
    return prefixed + plain


def ranked(frame: pl.DataFrame, prediction: Prediction) -> pl.DataFrame:
    """A whole table in memory, best prospect first."""
    order = best_first(prediction.score)
    added = {name: values[order] for name, values in prediction_columns(prediction).items()}
    return with_added(frame[order], added | rank_columns(np.arange(1, len(order) + 1), len(order)))
