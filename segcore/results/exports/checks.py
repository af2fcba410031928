"""Refuse an export that cannot be made, before any frame is read."""

from collections.abc import Iterable

import numpy as np

from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.results.exports.masks import read_mask
from segcore.results.exports.spec import ExportSpec, MatteExport, RenderExport, SvgExport


def check_export(result: StoredResult, spec: ExportSpec) -> None:
    """Raise ResultError if the spec names a frame, region or pixel that the result lacks."""
    result.require_labels()
    result.span(spec.first_frame, spec.last_frame)
    if isinstance(spec, RenderExport | SvgExport):
        _check_ids(result, spec.colours, spec.regions)
    if isinstance(spec, RenderExport) and spec.key_frame is not None:
        result.span(spec.key_frame)
    if isinstance(spec, MatteExport):
        _check_ids(result, spec.ids, spec.regions)
        width, height = result.manifest.width, result.manifest.height
        for click in spec.clicks:
            result.span(click.frame)
            if click.x >= width or click.y >= height:
                message = (
                    f"The click at ({click.x}, {click.y}) is outside the {width}×{height} frame."
                )
                raise ResultError("click_outside", message)
        for mask in spec.masks:
            result.span(mask.frame)
            read_mask(mask, (width, height))


def _check_ids(result: StoredResult, ids: Iterable[int], regions: int | None) -> None:
    level = result.level(regions)
    for region in ids:
        if region not in result.regions:
            raise ResultError("unknown_region", f"The result has no region {region}.")
        if region not in level:
            whole = level.relabel(np.array([region], np.int32))[0]
            message = f"At {regions} regions a frame, region {region} is part of region {whole}."
            raise ResultError("unknown_region", message)
