"""Distributions of a response, and their links."""
