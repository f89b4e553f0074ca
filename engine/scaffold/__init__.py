"""Proposes a product's files: from a data file, a table, or other products. The wizard and `akili init` share it."""
