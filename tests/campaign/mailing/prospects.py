import polars as pl

from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers

PROSPECTS = synthetic_customers(600, seed=1).drop(OUTCOMES)


def read(path="list.csv"):
    return pl.read_csv(path, schema_overrides={"customer_id": pl.String}, infer_schema_length=None)
