"""The pandas script that an analyst would write in place of `campaign prepare`: 15 columns, and the outcome.

python -m benchmarks.orders_by_hand LOG AS_OF WINDOW OUT
"""

import sys

import pandas as pd


def by_hand(log: pd.DataFrame, as_of: pd.Timestamp) -> pd.DataFrame:
    orders = log[log["date"] < as_of].groupby(["customer_id", "date"], as_index=False, observed=True)["amount"].sum()
    orders["age"] = (as_of - orders["date"]).dt.days
    orders["gap"] = -orders.groupby("customer_id", observed=True)["age"].diff()
    decayed = {}
    for half_life in (30, 90, 270):
        orders[f"orders_{half_life}"] = 0.5 ** (orders["age"] / half_life)
        orders[f"spent_{half_life}"] = orders[f"orders_{half_life}"] * orders["amount"]
        decayed |= {name: (name, "sum") for name in (f"orders_{half_life}", f"spent_{half_life}")}
    table = orders.groupby("customer_id", observed=True).agg(
        recency=("age", "min"),
        tenure=("age", "max"),
        orders=("age", "size"),
        spent=("amount", "sum"),
        average=("amount", "mean"),
        largest=("amount", "max"),
        mean_gap=("gap", "mean"),
        gap_deviation=("gap", "std"),
        **decayed,
    )
    return table.assign(overdue=table["recency"] / table["mean_gap"])


def main(path: str, day: str, window: str, out: str) -> None:
    log = pd.read_csv(path, engine="pyarrow", parse_dates=["date"], dtype={"customer_id": "category"})
    as_of = pd.Timestamp(day)
    table = by_hand(log, as_of)
    soon = log[(log["date"] >= as_of) & (log["date"] < as_of + pd.Timedelta(days=int(window)))]
    later = soon.groupby("customer_id", observed=True)["amount"].sum().reindex(table.index)
    table.assign(responded=later.notna(), spent_later=later.fillna(0)).round(4).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
