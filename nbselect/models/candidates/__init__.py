"""Models before they have met the data."""
