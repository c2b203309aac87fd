"""Models that other libraries fit."""
