def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def movement(before: str | None, after: str | None) -> str:
    """How far a total has moved: `+2.5%`, or `100x` from twice as much. Empty if that cannot be said."""
    old, new = float(before or "nan"), float(after or "nan")
    if before == after or not old or not 0 <= (ratio := new / old) < float("inf"):
        return ""
    if ratio >= 2:
        return f"{ratio:,.1f}".removesuffix(".0") + "x"
    return f"{(new - old) / abs(old) * 100:+.3g}%"
