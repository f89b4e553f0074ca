"""Runs and the sandbox."""
