"""All subsets and stepwise searches."""
