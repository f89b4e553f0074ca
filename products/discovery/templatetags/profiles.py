"""A column's profile, in the shapes that the schema table draws."""

from django import template

register = template.Library()

HEIGHT = 20


@register.filter
def share_of(part: int, whole: int) -> str:
    """A percentage that reads 0% or 100% only if it is."""
    share = 100 * part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{round(share, 1):g}%"


@register.filter
def bars(bins: list[int]) -> str:
    """An SVG path. A bin that holds anything stays visible, since a lone outlier is what people look for."""
    heights = (max(round(HEIGHT * count / max(bins)), 2) if count else 0 for count in bins)
    return "".join(f"M{at * 6} {HEIGHT}h5v-{height}h-5z" for at, height in enumerate(heights) if height)


@register.filter
def bound(text: str) -> str:
    """A least or greatest value, without the digits that would only crowd the table."""
    if "." in text and len(text) > 12 and text.lstrip("-").replace(".", "", 1).isdigit():
        return f"{float(text):.8g}"
    return text.removesuffix("+00").removesuffix(":00") if text.endswith("+00") else text
