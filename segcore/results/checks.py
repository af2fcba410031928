"""Refuse an export or a still that cannot be made, before any frame is read."""

from collections.abc import Iterable

import numpy as np

from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.results.styles.options import Drawing


def check_ids(result: StoredResult, ids: Iterable[int], regions: int | None) -> None:
    """Raise ResultError unless each id is a region at this level."""
    level = result.level(regions)
    for region in ids:
        if region not in result.regions:
            raise ResultError("unknown_region", f"The result has no region {region}.")
        if region not in level:
            whole = level.relabel(np.array([region], np.int32))[0]
            message = f"At {regions} regions a frame, region {region} is part of region {whole}."
            raise ResultError("unknown_region", message)


def check_drawing(result: StoredResult, drawing: Drawing, regions: int | None) -> None:
    """Raise ResultError if it names a region or a frame that the result lacks."""
    check_ids(result, drawing.colours, regions)
    if drawing.key_frame is not None:
        result.span(drawing.key_frame)
