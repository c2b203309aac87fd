"""Adding and changing models from the page."""
