"""What can be known of a product's SQL without running it."""

from engine.manifests.sql.templates import render, substitute

__all__ = ["render", "substitute"]
