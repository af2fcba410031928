"""Refuse an export that cannot be made, before any frame is read."""

from collections.abc import Iterable

import numpy as np

from segcore.errors import ResultError
from segcore.formats.stored import StoredResult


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
