"""Averages over models."""
