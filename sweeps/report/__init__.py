"""Self-contained HTML pages, and tables as CSV, written from stored results."""

from sweeps.report.comparison import write_comparison
from sweeps.report.single import write_report

__all__ = ["write_comparison", "write_report"]
