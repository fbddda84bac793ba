"""The report: a notebook run headless, as one HTML file that opens offline."""

from crowdlab.ui.report.page import write_report

__all__ = ["write_report"]
