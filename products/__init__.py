"""The life of a data product, one Django app for each part of it."""
