"""Speed beside the fastest peers. Run with `make bench`."""
