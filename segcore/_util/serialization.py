"""Saving typed state as plain arrays, with no pickle."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from io import BytesIO
from itertools import chain
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
import zstandard
from numpy.typing import NDArray

from segcore._util.arrays import Arrays, Bytes, Ints

_Value = TypeVar("_Value")
_Coding = list[tuple[int, int]]  # For each line: whether it holds differences, and in what bytes.
_hints = cache(get_type_hints)

_LONG = 200  # Numbers that repay a table of their own statistics.
_MOST_LINES = 32


def pack(value: object) -> Arrays:
    """Flatten dataclasses, tuples, dicts of arrays, arrays, numbers, text and None."""
    return dict(_flatten(value, ""))


def unpack(kind: type[_Value], arrays: Mapping[str, NDArray[Any]]) -> _Value:
    """Rebuild what `pack` flattened, guided by its type."""
    return cast(_Value, _rebuild(kind, arrays, ""))


def dumps(value: object) -> bytes:
    """Compress what `pack` takes: a line of JSON that lists the arrays, and then their bytes.

    Each array's first bytes come before its second bytes and so on, which compresses far better.
    A long int32 array is stored as `_narrowed` gives it.
    """
    listing = []
    planes: list[Bytes] = []
    for name, array in pack(value).items():
        narrow = array.dtype == np.int32 and array.size >= _LONG
        coding, own = _narrowed(array) if narrow else (None, list(_planes(array.ravel())))
        listing.append((name, array.dtype.str, array.shape, coding))
        planes += own
    squeeze = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
    pieces = [squeeze.compress(json.dumps(listing, separators=(",", ":")).encode() + b"\n")]
    for plane in planes:
        pieces.append(squeeze.compress(plane.tobytes()))
        if len(plane) >= _LONG:  # A block has its own statistics.
            pieces.append(squeeze.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*pieces, squeeze.flush()])


def loads(kind: type[_Value], content: bytes) -> _Value:
    """Rebuild what `dumps` wrote. Raises ValueError if it is damaged."""
    try:
        plain = BytesIO(zstandard.ZstdDecompressor().decompressobj().decompress(content))

        def fill(planes: Bytes) -> None:
            planes[:] = np.frombuffer(plain.read(planes.size), np.uint8).reshape(planes.shape)

        arrays = {}
        for name, code, shape, coding in json.loads(plain.readline()):
            array = arrays[name] = np.empty(shape, code)
            if coding is None:
                fill(_planes(array.reshape(-1)))
            else:
                _widen(coding, fill, _lines(array))
        return unpack(kind, arrays)
    except (zstandard.ZstdError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"not a stored {kind.__name__}: {error}") from error


def _planes(flat: NDArray[Any]) -> Bytes:
    """A view with a row for each byte of a number; text is one row."""
    return flat.view(np.uint8).reshape(-1, 1 if flat.dtype.kind == "U" else flat.itemsize).T


def _lines(array: Ints) -> Ints:
    """A narrow table's columns or a low one's rows. Any other array is one line."""
    if array.ndim == 2 and min(array.shape) <= _MOST_LINES:
        return array.T if array.shape[0] > array.shape[1] else array
    return array.reshape(1, -1)


def _narrowed(array: Ints) -> tuple[_Coding, list[Bytes]]:
    """Each line, or its differences where they are smaller, zigzag coded in as few bytes as fit."""
    lines = np.ascontiguousarray(_lines(array))
    steps = lines.copy()
    steps[:, 1:] -= lines[:, :-1]
    plain, differences = ((ints << 1 ^ ints >> 31).view(np.uint32) for ints in (lines, steps))
    differ = differences.sum(1) < plain.sum(1)
    plain[differ] = differences[differ]
    widths = [(most.bit_length() + 7) // 8 for most in plain.max(1).tolist()]
    planes = [_planes(line)[:width] for line, width in zip(plain, widths, strict=True)]
    return list(zip(differ.astype(int).tolist(), widths, strict=True)), list(chain(*planes))


def _widen(coding: _Coding, fill: Callable[[Bytes], None], lines: Ints) -> None:
    coded = np.zeros(lines.shape, np.uint32)
    for line, (_, width) in zip(coded, coding, strict=True):
        fill(_planes(line)[:width])
    lines[:] = (coded >> 1 ^ -(coded & 1)).view(np.int32)
    differ = [bool(differs) for differs, _ in coding]
    lines[differ] = np.cumsum(lines[differ], 1, dtype=np.int32)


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
