"""Reading and describing what people type, for the command line and HTTP alike."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from segcore.errors import SegcoreError

_SHOWN_ERRORS = 10
_SUBJECT = re.compile(r"^(Input|String|Tuple|List|Dictionary|Value) should")


def json_value(data: bytes, what: str) -> Any:
    """Parse JSON in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SegcoreError("invalid_json", f"{what} is not valid JSON: {error}.") from None


def json_object(data: bytes, what: str) -> dict[str, Any]:
    if not isinstance(value := json_value(data, what), dict):
        raise SegcoreError("invalid_json", f"{what} must be a JSON object.")
    return value


def field_errors(errors: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """The first few of pydantic's errors: each one's field, and what it needs and what came."""
    return [
        (".".join(str(part)[:60] for part in error["loc"]), _explain(error))
        for error in islice(errors, _SHOWN_ERRORS)
    ]


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line."""
    return "; ".join(f"{field}: {text}" if field else text for field, text in field_errors(errors))


def _explain(error: Mapping[str, Any]) -> str:
    facts, given = error.get("ctx", {}), error.get("input")
    match error["type"]:
        case "extra_forbidden":
            return "unknown field"
        case "union_tag_not_found":
            return f"the field {facts['discriminator']} is required"
        case "union_tag_invalid":
            message = f"{facts['discriminator']} must be one of {facts['expected_tags']}"
            given = facts["tag"]
        case _:
            message = _SUBJECT.sub("must", error["msg"][:300].removeprefix("Value error, "))
    if isinstance(given, str):  # A URL's query or password is often a secret.
        given = None if "://" in given[:100] else given[:60]
    return f"{message} (got {given!r:.60})" if isinstance(given, str | int | float) else message
