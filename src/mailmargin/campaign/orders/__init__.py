"""From a log of orders or gifts to a table with a row for each customer, as they stood on one day."""

from mailmargin.campaign.orders.customers import Prepared, prepare_customers
from mailmargin.campaign.orders.options import PrepareOptions

__all__ = ["PrepareOptions", "Prepared", "prepare_customers"]
