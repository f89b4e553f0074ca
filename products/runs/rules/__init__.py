"""The rules of running, as pure functions. Time is always an argument."""
