"""R-style formulas and data in; a checked response, design and offset out."""
