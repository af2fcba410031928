"""Reading and describing what people type, for the command line and HTTP alike."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from segcore.errors import SegcoreError


def json_object(data: bytes, what: str) -> dict[str, Any]:
    """Parse a JSON object in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SegcoreError("invalid_json", f"{what} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise SegcoreError("invalid_json", f"{what} must be a JSON object.")
    return value


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line that names each field, what it needs and what came."""
    lines = []
    for error in list(errors)[:10]:
        field = ".".join(map(str, error["loc"]))
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "unknown field"
        elif error["type"] == "union_tag_not_found":
            message = f"the field {error['ctx']['discriminator']} is required"
        elif isinstance(error.get("input"), str | int | float):
            message += f" (got {error['input']!r:.60})"
        lines.append(f"{field}: {message}" if field else message)
    return "; ".join(lines)
