"""A mesh of products that really run."""
