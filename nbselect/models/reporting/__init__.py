"""What a report asks of one fit, beyond its coefficients."""
