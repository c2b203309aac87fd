"""Matplotlib figures, from the numbers that the widget draws. No pyplot, so no global state."""
