"""Designs with a factor of many levels, whose block of any cross-product is block diagonal."""
