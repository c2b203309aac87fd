"""Designs as operators, their factorisations, and their downdates."""
