"""Widgets, static tables and figures: the only importers of anywidget and matplotlib."""
