"""Saving typed state as plain arrays, with no pickle."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
import zstandard
from numpy.typing import NDArray

from segcore._util.arrays import Arrays, Bytes

_Value = TypeVar("_Value")
_hints = cache(get_type_hints)


def pack(value: object) -> Arrays:
    """Flatten dataclasses, tuples, dicts of arrays, arrays, numbers, text and None."""
    return dict(_flatten(value, ""))


def unpack(kind: type[_Value], arrays: Mapping[str, NDArray[Any]]) -> _Value:
    """Rebuild what `pack` flattened, guided by its type."""
    return cast(_Value, _rebuild(kind, arrays, ""))


def dumps(value: object) -> bytes:
    """Compress what `pack` takes: a line of JSON that lists the arrays, and then their bytes.

    Each array's first bytes come before its second bytes and so on, which compresses far better.
    """
    arrays = pack(value)
    listing = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    squeeze = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
    pieces = [squeeze.compress(json.dumps(listing).encode() + b"\n")]
    for array in arrays.values():
        for plane in _planes(array.ravel()):
            pieces.append(squeeze.compress(plane.tobytes()))
            if len(plane) > 1000:  # A block has its own statistics.
                pieces.append(squeeze.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*pieces, squeeze.flush()])


def loads(kind: type[_Value], content: bytes) -> _Value:
    """Rebuild what `dumps` wrote. Raises ValueError if it is damaged."""
    try:
        plain = zstandard.ZstdDecompressor().decompressobj().decompress(content)
        offset, arrays = plain.index(b"\n") + 1, {}
        for name, code, shape in json.loads(plain[:offset]):
            array = arrays[name] = np.empty(shape, code)
            for plane in _planes(array.reshape(-1)):
                plane[:] = np.frombuffer(plain, np.uint8, len(plane), offset)
                offset += len(plane)
        return unpack(kind, arrays)
    except (zstandard.ZstdError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"not a stored {kind.__name__}: {error}") from error


def _planes(flat: NDArray[Any]) -> Bytes:
    """A view with a row for each byte of a number; text is one row."""
    return flat.view(np.uint8).reshape(-1, 1 if flat.dtype.kind == "U" else flat.itemsize).T


def _flatten(value: object, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, tuple):
        yield f"{name}/", np.asarray(len(value))
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(item, f"{name}/{key}")
    elif value is not None:
        yield name, np.asarray(value)


def _rebuild(kind: Any, arrays: Mapping[str, NDArray[Any]], name: str) -> object:
    if isinstance(kind, UnionType) or NoneType in get_args(kind):
        present = any(key == name or key.startswith(f"{name}/") for key in arrays)
        return _rebuild(get_args(kind)[0], arrays, name) if present else None
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(
            **{f.name: _rebuild(hints[f.name], arrays, f"{name}/{f.name}") for f in fields(kind)}
        )
    if get_origin(kind) is tuple:
        count = int(arrays[f"{name}/"])
        return tuple(_rebuild(get_args(kind)[0], arrays, f"{name}/{i}") for i in range(count))
    if get_origin(kind) is dict:
        inside = f"{name}/"
        return {key.removeprefix(inside): arrays[key] for key in arrays if key.startswith(inside)}
    return arrays[name].item() if kind in (int, float, bool, str) else arrays[name]
