"""Ranking, validating and combining models, whatever their kind."""
