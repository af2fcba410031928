"""One frame of a result as an image file, without reading the rest."""

from typing import Any, Literal

from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.results.exports.spec import Look
from segcore.results.images import encode_jpeg, encode_png
from segcore.results.styles.options import StillOptions, View
from segcore.results.styles.painter import Painter
from segcore.video.labels import labels_as_rgb


def still(
    result: StoredResult,
    frame: int,
    view: View | StillOptions = "labels",
    *,
    regions: int | None = None,
    image_format: Literal["png", "jpeg"] = "png",
    **controls: Any,
) -> bytes:
    """A frame's labels (id = R + 256 G + 65536 B), its source, or its regions in a style."""
    if isinstance(view, StillOptions):
        options = view
    else:
        options = StillOptions(view=view, regions=regions, format=image_format, **controls)
    view, regions, image_format = options.view, options.regions, options.format
    result.span(frame, frame)
    if view == "labels":
        if image_format != "png":
            raise ResultError("bad_view", "JPEG would change the ids: ask for labels as PNG.")
        picture = labels_as_rgb(result.labels(frame, regions))
    elif view == "source":
        picture = result.source.frame(frame).rgb()
    else:
        painter = Painter(result, Look(style=view), regions)
        rgb = result.source.frame(frame).rgb() if painter.needs_source else None
        picture = painter.paint(frame, result.labels(frame, regions), rgb)
    return encode_png(picture) if image_format == "png" else encode_jpeg(picture)
