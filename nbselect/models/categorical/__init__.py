"""Regressions whose response is one of several classes."""
