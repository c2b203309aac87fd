"""Summaries of data and residuals that assume no model."""
