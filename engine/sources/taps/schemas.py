"""The little of JSON Schema by which a tap describes its settings and its streams."""

from typing import Any

Schema = dict[str, Any]


def without_null(schema: object) -> Schema:
    """With one `type`, which is empty if the schema allows several besides null."""
    if not isinstance(schema, dict):
        return {"type": ""}
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        others = [each for each in map(without_null, branches) if each["type"] != "null"]
        return schema | (others[0] if len({each["type"] for each in others}) == 1 else {"type": ""})
    named = schema.get("type") or []
    types = {named} if isinstance(named, str) else set(named)
    types = types - {"null"} or types
    return schema | {"type": "number" if types == {"integer", "number"} else types.pop() if len(types) == 1 else ""}
