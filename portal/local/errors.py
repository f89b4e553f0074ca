class StackError(Exception):
    """Why the local stack cannot do as asked, in words for the person who asked."""
