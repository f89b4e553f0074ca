"""Erasing one person's rows from a product, and from all that was made of it."""
