"""Regressions with a factor of many levels, which is absorbed and never made dense."""
