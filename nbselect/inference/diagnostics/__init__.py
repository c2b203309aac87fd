"""Summaries of data and residuals, by which a fit is judged."""
