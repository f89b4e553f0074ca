import time


def until(condition, *, patience=90):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still not true after {patience} s: {condition}"
        time.sleep(0.05)
    return result
