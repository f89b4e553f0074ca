"""Products to test with."""
