"""Self-contained HTML reports. This package needs the `reports` extra."""

from upstander.trainer.report.pages import comparison_page, model_page

__all__ = ["comparison_page", "model_page"]
