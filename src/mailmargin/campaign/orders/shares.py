"""Each customer's share of spending by product or channel, in columns that next season's table has too."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.orders.history import PastLines
from mailmargin.campaign.orders.log import Kinds, OrderLog
from mailmargin.support.jit import compiled

MOST_SHARES = 20  # Values of one column that get a share of their own.
_LEAST_SHARE = 0.02  # Of all lines so far. A rarer value is 0 for nearly every customer.
_FEWEST_LINES = 200  # In the log so far. Among fewer, a value can reach that share by chance.
_CHECK_DAYS = 30  # Values are ranked at each multiple of this since 1970, whatever the date that is asked for.
_LINES_AT_ONCE = 4_000_000  # That are counted in one query, to bound its memory.
_UNLISTED = -1


class Shares(NamedTuple):
    kinds: Kinds
    names: list[str]
    slot_of_key: np.ndarray  # The position in `names` of each of the column's values, or _UNLISTED.

    def columns(self, log: OrderLog, past: PastLines, people: np.ndarray) -> pl.DataFrame:
        shares, variety = _shares(
            past.lines, past.spans(people), self.kinds.of_line, log.amount, self.slot_of_key, len(self.names)
        )
        columns = {
            name: pl.Series(own.round(4), nan_to_null=True) for name, own in zip(self.names, shares, strict=True)
        }
        return pl.DataFrame({f"different_{_slug(self.kinds.column)}": variety, **columns})


def plan_shares(kinds: Kinds, log: OrderLog, as_of: int, like: Sequence[str] | None) -> Shares:
    """The values that have a column in `like`, an earlier table; or without one, those that are common."""
    prefix = f"share_{_slug(kinds.column)}_"
    names_of_keys = prefix + kinds.keys.str.replace_all(r"[\W_]+", "_").str.strip_chars("_")
    if like is None:
        names = sorted(set(names_of_keys.gather(_common_keys(kinds, log.day, as_of)).drop_nulls()))
    else:
        names = [name for name in like if name.startswith(prefix)]
    slots = names_of_keys.replace_strict(names, range(len(names)), default=_UNLISTED, return_dtype=pl.Int32)
    return Shares(kinds, names, slots.fill_null(_UNLISTED).to_numpy())


def _common_keys(kinds: Kinds, day: np.ndarray, as_of: int) -> list[int]:
    """The values that were common at any check before `as_of`. A longer log so has every column of a shorter one."""
    counted = []
    for start in range(0, len(day), _LINES_AT_ONCE):
        block = slice(start, start + _LINES_AT_ONCE)
        lines = pl.LazyFrame({"day": day[block], "key": kinds.of_line[block]}).filter(pl.col("day") < as_of)
        counted.append(lines.group_by("key", period=pl.col("day") // _CHECK_DAYS).len().collect())
    counts = pl.concat(counted).group_by("period", "key").agg(pl.col("len").cast(pl.Int64).sum()).sort("period")
    so_far = np.zeros(len(kinds.keys), dtype=np.int64)
    common: dict[int, None] = {}
    for (period,), own in counts.group_by("period", maintain_order=True):
        if common and period == as_of // _CHECK_DAYS:
            break  # This period has not ended, and its leaders may not last.
        so_far[own["key"].to_numpy()] += own["len"].to_numpy()
        if so_far.sum() >= _FEWEST_LINES:
            common |= dict.fromkeys(_leaders(so_far, kinds.keys))
    return list(common or _leaders(so_far, kinds.keys))[:MOST_SHARES]


def _leaders(lines: np.ndarray, keys: pl.Series) -> list[int]:
    leaders = np.flatnonzero(lines >= max(_LEAST_SHARE * lines.sum(), 1)).tolist()
    return sorted(leaders, key=lambda key: (-lines[key], keys[key] or ""))


def _slug(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@compiled
def _shares(
    lines: np.ndarray, spans: np.ndarray, key: np.ndarray, amount: np.ndarray, slot_of_key: np.ndarray, slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """For `spans` [customers, 2] of `lines`: shares [slots, customers], and how many different keys [customers].

    `key` is [the log's lines]. So is `amount`, unless it is empty, and then every line counts the same.
    """
    shares = np.zeros((slots, len(spans)))
    variety = np.zeros(len(spans), dtype=np.int32)
    last_buyer = np.full(len(slot_of_key), -1)
    for customer in range(len(spans)):
        total = 0.0
        for line in lines[spans[customer, 0] : spans[customer, 1]]:
            value = amount[line] if len(amount) else 1.0
            if value < 0:
                continue
            total += value
            if slot_of_key[key[line]] != _UNLISTED:
                shares[slot_of_key[key[line]], customer] += value
            if last_buyer[key[line]] != customer:
                last_buyer[key[line]] = customer
                variety[customer] += 1
        for slot in range(slots):
            shares[slot, customer] = shares[slot, customer] / total if total > 0 else np.nan
    return shares, variety
