"""The public results, and the state that they share."""
