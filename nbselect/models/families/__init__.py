"""Distributions: what a linear predictor and a few shape parameters say about a response."""
