"""Maximise likelihoods, for a batch of row weights at once."""
