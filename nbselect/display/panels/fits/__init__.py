"""The Fits view."""
