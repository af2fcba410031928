"""Models whose refusal is cheap, however much is wrong with the input."""

from typing import Any

from pydantic import BaseModel, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
_UNKNOWN_FIELDS = 10


def _fail_fast(schema: object) -> None:
    if isinstance(schema, list | tuple):
        for part in schema:
            _fail_fast(part)
    elif isinstance(schema, dict):
        if schema.get("type") in _COLLECTIONS:
            schema["fail_fast"] = True
        fields = schema.get("fields", {})
        parts = [
            part for key, part in schema.items() if key.endswith(("schema", "choices", "steps"))
        ]
        if schema.get("type") == "tagged-union":
            parts += schema["choices"].values()
        _fail_fast([*parts, *(fields.values() if isinstance(fields, dict) else fields)])


class BoundedModel(BaseModel):
    """Reports the first bad item of each collection, and the first few unknown fields.

    By itself, pydantic builds an error for each: a gigabyte of them for a megabyte of JSON.
    """

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /
    ) -> CoreSchema:
        schema = handler(source)
        _fail_fast(handler.resolve_ref_schema(schema))
        return schema

    @model_validator(mode="before")
    @classmethod
    def _drop_excess_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict) or len(given) <= _UNKNOWN_FIELDS:
            return given
        fields = cls.__pydantic_fields__
        known = {*fields, *(field.alias for field in fields.values())}
        excess = set([name for name in given if name not in known][_UNKNOWN_FIELDS:])
        return {name: value for name, value in given.items() if name not in excess}
