"""From a table of prospects of any size to the ranked list that goes to the mailing house."""

from mailmargin.campaign.mailing.list_options import ListOptions
from mailmargin.campaign.mailing.planning import ListPlan, ListSummary, plan_list
from mailmargin.campaign.mailing.writing import write_list

__all__ = ["ListOptions", "ListPlan", "ListSummary", "plan_list", "write_list"]
