"""A comparison as text: tables, LaTeX and Python."""
