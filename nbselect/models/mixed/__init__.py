"""Regressions with random effects or smooths, by their marginal likelihood."""
