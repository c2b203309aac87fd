"""The candidate set: its common rows, response scale and terms."""
