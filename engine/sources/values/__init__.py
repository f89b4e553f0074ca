"""Gives types to values that arrive as text, without changing any of them."""
