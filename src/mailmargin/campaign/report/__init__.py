"""One self-contained page that a manager can read and print."""

from mailmargin.campaign.report.page import Report, gather_report, render_report

__all__ = ["Report", "gather_report", "render_report"]
