"""Tests of nested models and of coefficients."""
