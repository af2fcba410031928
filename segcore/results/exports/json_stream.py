"""Write a JSON document whose long lists are made as they are written."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic_core import to_json


def write_json(path: Path, fields: Mapping[str, object]) -> None:
    """A field that is an iterator becomes a list, with a line for each item."""
    with path.open("wb") as file:
        for place, (name, value) in enumerate(fields.items()):
            file.write((b",\n" if place else b"{") + to_json(name) + b":")
            if isinstance(value, Iterator):
                file.write(b"[")
                for row, item in enumerate(value):
                    file.write((b",\n" if row else b"\n") + to_json(item))
                file.write(b"]")
            else:
                file.write(to_json(value))
        file.write(b"}\n")
