"""Each customer's orders before a day, summed up as recency, frequency, value, rhythm, trend, season and returns."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.orders.log import NO_ORDER, NOBODY, OrderLog
from mailmargin.support.jit import compiled

YEAR = 365.25  # Days.
SEASON = 90  # Days after the date, in earlier years. It is fixed, since next season's table has no --window.
QUARTER = 90  # Days. The trend is the last quarter less the one before it.
PERIODS = (30, QUARTER, 365)  # Days before the date, in which orders are counted.
HALF_LIVES = (30, 90, 365)  # Days in which an order's weight halves.

# The columns of the compiled loop's result.
RECENCY = 0  # Days since the last order.
TENURE = 1  # Days since the first.
ORDERS = 2
SPENT = 3
LARGEST = 4  # The value of the largest order.
LAST = 5  # The value of the last.
INTERVAL_SQUARES = 6  # The sum of the squared days between orders.
INTERVALS = 7
RETURNS = 8
RETURNED = 9  # Their value.
IN_SEASON = 10
SPENT_IN_SEASON = 11
IN_QUARTER_BEFORE = 12
SPENT_IN_QUARTER_BEFORE = 13
IN_PERIOD = 14
SPENT_IN_PERIOD = IN_PERIOD + len(PERIODS)
DECAYED = SPENT_IN_PERIOD + len(PERIODS)
SPENT_DECAYED = DECAYED + len(HALF_LIVES)
_WIDTH = SPENT_DECAYED + len(HALF_LIVES)
_AGE_BITS = 24  # Of a sort key. They hold any number of days between two years of four digits.
_FEW = 48  # Lines, up to which an insertion sort beats a merge sort.
_OLDEST_WEIGHED = 40_000  # Days. An older order weighs nothing under any half-life.
_DECAY = 0.5 ** (np.arange(_OLDEST_WEIGHED + 1)[:, None] / np.array(HALF_LIVES))


class PastLines(NamedTuple):
    """The lines before the day, customer by customer."""

    lines: np.ndarray  # Their positions in the log.
    starts: np.ndarray  # Where each person's begin in `lines`, and then where the last one's end.

    @classmethod
    def of(cls, log: OrderLog, as_of: int) -> "PastLines":
        people = int(log.person_of_spelling.max()) + 1
        return cls(*_sort_by_person(log.spelling, log.person_of_spelling, log.day, as_of, people))

    def spans(self, people: np.ndarray) -> np.ndarray:
        """For each of these people, where their lines begin and end. NOBODY has none."""
        return np.where((people == NOBODY)[:, None], 0, self.starts[people[:, None] + [0, 1]])

    def people(self) -> np.ndarray:
        """Those with any line, in the order of their first."""
        people = np.flatnonzero(np.diff(self.starts))
        return people[np.argsort(self.lines[self.starts[people]])]


def history_columns(log: OrderLog, past: PastLines, people: np.ndarray, as_of: int) -> pl.DataFrame:
    """A row for each of `people`. A figure that needs more orders than a customer has is empty."""
    sums = _summarise(past.lines, past.spans(people), log.day, log.amount, log.order, as_of, _DECAY)
    frame = pl.DataFrame(sums, orient="row")
    orders = pl.nth(ORDERS)
    buyer = pl.when(orders > 0)
    usual_interval = pl.when(pl.nth(INTERVALS) > 0).then((pl.nth(TENURE) - pl.nth(RECENCY)) / pl.nth(INTERVALS))
    mean_square = pl.nth(INTERVAL_SQUARES) / pl.nth(INTERVALS)
    interval_variance = pl.when(pl.nth(INTERVALS) > 1).then(mean_square - usual_interval**2)
    quarter = PERIODS.index(QUARTER)
    counts = {
        "days_since_last_order": buyer.then(pl.nth(RECENCY)),
        "days_since_first_order": buyer.then(pl.nth(TENURE)),
        "orders": orders,
        **{f"orders_last_{days}_days": pl.nth(IN_PERIOD + at) for at, days in enumerate(PERIODS)},
        "orders_trend": pl.nth(IN_PERIOD + quarter) - pl.nth(IN_QUARTER_BEFORE),
        "orders_same_season": pl.nth(IN_SEASON),
    }
    rates = {
        "orders_per_year": buyer.then(orders * YEAR / pl.max_horizontal(pl.nth(TENURE), SEASON)),
        "days_between_orders": usual_interval,
        "order_irregularity": interval_variance.clip(0).sqrt() / usual_interval,
        "overdue_ratio": pl.nth(RECENCY) / usual_interval,
        **{f"orders_half_life_{days}": pl.nth(DECAYED + at) for at, days in enumerate(HALF_LIVES)},
    }
    money = {
        "total_spent": pl.nth(SPENT) - pl.nth(RETURNED),
        "average_order": buyer.then(pl.nth(SPENT) / orders),
        "largest_order": buyer.then(pl.nth(LARGEST)),
        "last_order_value": buyer.then(pl.nth(LAST)),
        **{f"spent_last_{days}_days": pl.nth(SPENT_IN_PERIOD + at) for at, days in enumerate(PERIODS)},
        "spent_trend": pl.nth(SPENT_IN_PERIOD + quarter) - pl.nth(SPENT_IN_QUARTER_BEFORE),
        "spent_same_season": pl.nth(SPENT_IN_SEASON),
        **{f"spent_half_life_{days}": pl.nth(SPENT_DECAYED + at) for at, days in enumerate(HALF_LIVES)},
        "returned_value": pl.nth(RETURNED),
    }
    columns = [column.cast(pl.Int32).alias(name) for name, column in counts.items()]
    columns += [column.round(4).alias(name) for name, column in rates.items()]
    if len(log.amount):
        columns += [column.round(2).alias(name) for name, column in money.items()]
        returned_share = pl.when(pl.nth(SPENT) > 0).then(pl.nth(RETURNED) / pl.nth(SPENT))
        columns += [pl.nth(RETURNS).cast(pl.Int32).alias("returns"), returned_share.round(4).alias("returned_share")]
    return frame.select(columns)


@compiled
def _sort_by_person(
    spelling: np.ndarray, person_of_spelling: np.ndarray, day: np.ndarray, as_of: int, people: int
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of the lines before `as_of`. `spelling` and `day` are [lines]. Returns `PastLines`' arrays."""
    # Counted two places on, so that filling moves each person's start into its own place.
    starts = np.zeros(people + 2, dtype=np.int64)
    for line in range(len(day)):
        if day[line] < as_of and person_of_spelling[spelling[line]] != NOBODY:
            starts[person_of_spelling[spelling[line]] + 2] += 1
    starts = np.cumsum(starts)
    lines = np.empty(starts[-1], dtype=np.uint32)
    for line in range(len(day)):
        if day[line] < as_of and person_of_spelling[spelling[line]] != NOBODY:
            after = person_of_spelling[spelling[line]] + 1
            lines[starts[after]] = line
            starts[after] += 1
    return lines, starts[:-1]


@compiled
def _summarise(
    lines: np.ndarray,
    spans: np.ndarray,
    day: np.ndarray,
    amount: np.ndarray,
    order: np.ndarray,
    as_of: int,
    decay: np.ndarray,
) -> np.ndarray:
    """For `spans` [customers, 2] of `lines`, sums [customers, _WIDTH]. `decay` is [days, half-lives].

    `day` is [the log's lines], and so are `amount` and `order` unless they are empty.
    """
    sums = np.zeros((len(spans), _WIDTH))
    longest = 1
    for customer in range(len(spans)):
        longest = max(longest, spans[customer, 1] - spans[customer, 0])
    keys = np.empty(longest, dtype=np.int64)
    ages = np.empty(longest, dtype=np.int64)
    values = np.zeros(longest)
    for customer in range(len(spans)):
        own = lines[spans[customer, 0] : spans[customer, 1]]
        for at in range(len(own)):
            ages[at] = as_of - day[own[at]]
            if len(amount):
                values[at] = amount[own[at]]
            number = np.int64(order[own[at]]) if len(order) else NO_ORDER
            keys[at] = (number << _AGE_BITS) - ages[at]  # By order number, and then the oldest first.
        orders = _merge_lines(keys[: len(own)], ages, values)
        _add_orders(sums[customer], ages[:orders], values[:orders], keys[:orders], decay)
    return sums


@compiled
def _merge_lines(keys: np.ndarray, ages: np.ndarray, values: np.ndarray) -> int:
    """Turn one customer's lines, the first `len(keys)` of each array, into orders and returns. Returns how many.

    Lines of one day and number are netted, so a discount is no return. What is sold later under an order's number
    joins that order, and what is refunded later is a return.
    """
    _sort_together(keys, ages, values)
    merged = 0
    open_order = -1
    at = 0
    while at < len(keys):
        key = keys[at]
        age = ages[at]
        total = 0.0
        while at < len(keys) and keys[at] == key:
            total += values[at]
            at += 1
        total = round(total, 6)  # Or a sale and its refund could net to a return of 1e-15.
        number = key + age
        if total >= 0 and number != NO_ORDER and open_order >= 0 and keys[open_order] == number:
            values[open_order] += total
            continue
        if total >= 0:
            open_order = merged
        keys[merged] = number
        ages[merged] = age
        values[merged] = total
        merged += 1
    return merged


@compiled
def _add_orders(sums: np.ndarray, ages: np.ndarray, values: np.ndarray, scratch: np.ndarray, decay: np.ndarray) -> None:
    """Fill one customer's `sums` [_WIDTH] from `ages` and `values` [orders and returns], which it sorts."""
    for at in range(len(ages)):
        scratch[at] = -ages[at]
    _sort_together(scratch, ages, values)
    for at in range(len(ages)):
        age = ages[at]
        value = values[at]
        if value < 0:
            sums[RETURNS] += 1
            sums[RETURNED] -= value
            continue
        if sums[ORDERS] == 0:
            sums[TENURE] = age
        elif age < sums[RECENCY]:
            sums[INTERVALS] += 1
            sums[INTERVAL_SQUARES] += (sums[RECENCY] - age) ** 2
        # Of several orders on the last day, the largest stands for the last.
        sums[LAST] = max(sums[LAST], value) if age == sums[RECENCY] else value
        sums[RECENCY] = age
        sums[ORDERS] += 1
        sums[SPENT] += value
        sums[LARGEST] = max(sums[LARGEST], value)
        if (0.5 - age) % YEAR < SEASON:
            sums[IN_SEASON] += 1
            sums[SPENT_IN_SEASON] += value
        if QUARTER < age <= 2 * QUARTER:
            sums[IN_QUARTER_BEFORE] += 1
            sums[SPENT_IN_QUARTER_BEFORE] += value
        for period in range(len(PERIODS)):
            if age <= PERIODS[period]:
                sums[IN_PERIOD + period] += 1
                sums[SPENT_IN_PERIOD + period] += value
        for half_life in range(len(HALF_LIVES)):
            weight = decay[min(age, _OLDEST_WEIGHED), half_life]
            sums[DECAYED + half_life] += weight
            sums[SPENT_DECAYED + half_life] += weight * value


@compiled
def _sort_together(keys: np.ndarray, ages: np.ndarray, values: np.ndarray) -> None:
    """Sort `keys` in place, and as many of the first `ages` and `values` with them. Equal keys keep their order."""
    if len(keys) > _FEW:
        ranking = np.argsort(keys, kind="mergesort")
        sorted_keys = keys[ranking]
        sorted_ages = ages[ranking]
        sorted_values = values[ranking]
        for at in range(len(keys)):
            keys[at] = sorted_keys[at]
            ages[at] = sorted_ages[at]
            values[at] = sorted_values[at]
        return
    for end in range(1, len(keys)):
        at = end
        while at > 0 and keys[at - 1] > keys[at]:
            keys[at - 1], keys[at] = keys[at], keys[at - 1]
            ages[at - 1], ages[at] = ages[at], ages[at - 1]
            values[at - 1], values[at] = values[at], values[at - 1]
            at -= 1
