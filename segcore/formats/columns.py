"""Manifest fields that are JSON arrays on disk and NumPy arrays in memory.

An hour of video has some 300,000 regions. As one object each they would take seconds to load
and hundreds of megabytes to hold.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from segcore._util.arrays import Bytes, Doubles, Ints, Longs, Mask


class _Column:
    """Reads an array of numbers, or of rows of `width` numbers."""

    def __init__(self, dtype: DTypeLike, width: int | None = None) -> None:
        self.dtype = np.dtype(dtype)
        self.row = () if width is None else (width,)

    def _read(self, values: Any) -> NDArray[Any]:
        try:
            return np.asarray(values, self.dtype).reshape(len(values), *self.row)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"expected an array of {self.dtype}: {error}") from error

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        write = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist)
        return core_schema.no_info_plain_validator_function(self._read, serialization=write)

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        item: dict[str, Any] = {
            "type": {"f": "number", "b": "boolean"}.get(self.dtype.kind, "integer")
        }
        for width in self.row:
            item = {"type": "array", "items": item, "minItems": width, "maxItems": width}
        return {"type": "array", "items": item}


FlagColumn = Annotated[Mask, _Column(np.bool_)]
IntColumn = Annotated[Ints, _Column(np.int32)]
LongColumn = Annotated[Longs, _Column(np.int64)]
FloatColumn = Annotated[Doubles, _Column(np.float64)]
ColourColumn = Annotated[Bytes, _Column(np.uint8, 3)]
BoxColumn = Annotated[Ints, _Column(np.int32, 4)]
AffineColumn = Annotated[Doubles, _Column(np.float64, 6)]
