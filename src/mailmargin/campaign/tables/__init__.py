"""Customer tables in and out: CSV and its relatives, Excel and Parquet. Text comes through exactly as it was typed."""

from mailmargin.campaign.tables.opening import Table, open_table, read_table
from mailmargin.campaign.tables.source import Part, ReadOptions

__all__ = ["Part", "ReadOptions", "Table", "open_table", "read_table"]
