"""Rank, test and average fitted models."""
