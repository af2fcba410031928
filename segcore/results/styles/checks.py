"""Refuse a drawing that cannot be made, before any frame is read."""

from segcore.formats.stored import StoredResult
from segcore.results.exports.checks import check_ids
from segcore.results.styles.options import Drawing


def check_drawing(result: StoredResult, drawing: Drawing, regions: int | None) -> None:
    """Raise ResultError if it names a region or a frame that the result lacks."""
    check_ids(result, drawing.colours, regions)
    if drawing.key_frame is not None:
        result.span(drawing.key_frame)
