"""The live comparison, and what a notebook keeps of it."""
