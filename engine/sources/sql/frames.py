"""How the sandboxed driver's answers are framed."""

HEADER = "=BQ"  # a frame's kind, and the length of what follows
BATCH, RESULT, ERROR = range(3)
