class CannotStart(Exception):
    """Why the local stack cannot run, in words for the person who started it."""
