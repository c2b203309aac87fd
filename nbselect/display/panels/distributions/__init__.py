"""The views that choose among distributions: each model's own, against the data."""
