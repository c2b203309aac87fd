"""Maximise a marginal likelihood, in which random effects and smooths are integrated out.

The variance parameters theta are the entries of Lambda, and end every vector of parameters. They
are free in sign, so a variance of zero or a correlation of one is an ordinary point.
"""
