"""One frame of a result as an image file, without reading the rest."""

import threading
from collections import deque
from contextlib import closing
from typing import Any, Literal

from segcore._util.arrays import Bytes
from segcore._util.latest import LatestCaches
from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.results.checks import check_drawing
from segcore.results.images import encode_jpeg, encode_png
from segcore.results.mattes import Edge, Mattes, object_masks
from segcore.results.styles.by_id import BY_ID, IdPainter
from segcore.results.styles.compositing import Compositor
from segcore.results.styles.options import StillOptions, View
from segcore.results.styles.painter import Painter
from segcore.results.styles.studies import Studies, Study
from segcore.video.labels import labels_as_rgb

_LONGEST_SKIP = 8
_CACHED_RESULTS = 2
_CONTROLS = {"view", "lines", "line_width", "line_colour", "shading", "brush_size", "colours"}


def still(
    result: StoredResult,
    frame: int,
    view: View | StillOptions = "labels",
    *,
    regions: int | None = None,
    image_format: Literal["png", "jpeg"] = "png",
    **controls: Any,
) -> bytes:
    """A frame's labels (id = R + 256 G + 65536 B), its objects, or what a render would show.

    Give a `StillOptions`, or a view and any of its other fields. The work on the latest frames is
    kept, so that the next frame and another setting of a control are quick.
    """
    if isinstance(view, StillOptions):
        options = view
    else:
        options = StillOptions(view=view, regions=regions, format=image_format, **controls)
    frame = result.span(frame, frame).start
    if options.format == "png":
        return encode_png(_picture(result, frame, options))
    if options.view in ("labels", "cutout", "lines"):
        loss = "change the ids" if options.view == "labels" else "lose the alpha"
        raise ResultError("bad_view", f"JPEG would {loss}: ask for {options.view} as PNG.")
    return encode_jpeg(_picture(result, frame, options))


def _picture(result: StoredResult, frame: int, options: StillOptions) -> Bytes:
    view = options.view
    if view == "labels":
        return labels_as_rgb(result.labels(frame, options.regions))
    if view in ("matte", "cutout"):
        is_soft = options.edge == "soft" if options.edge else view == "cutout"
        edge: Edge = "soft" if is_soft and not options.feather else "hard"
        masks = object_masks(result, options.object)
        mattes = Mattes(result, masks, edge, feather=options.feather, invert=options.invert)
        return mattes.alpha(frame) if view == "matte" else mattes.cut_out(frame).rgba()
    check_drawing(result, options, options.regions)
    compositor = Compositor(result, view, options)
    if view == "source" and not options.colours:
        picture = result.source.frame(frame).rgb()
    elif view in BY_ID:
        painter = IdPainter(result, view, options, options.regions)
        picture = painter.paint(frame, result.labels(frame, options.regions))
    else:
        picture = _caches.of(result).picture(result, frame, options)
    if options.uses_objects and view != "lines":
        return compositor.finish(frame, picture, result.source.frame(frame).rgb())
    return picture


class _Cache:
    """The studies of the frames last drawn. It never holds the result, so it ends with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._subject: tuple[str, int | None] | None = None
        self._studies: Studies
        self._recent: deque[Study] = deque()
        self._drawn: tuple[dict[str, Any], Painter, int, Bytes] | None = None

    def picture(self, result: StoredResult, frame: int, options: StillOptions) -> Bytes:
        with self._lock:
            subject, self._subject = self._subject, None  # A failure leaves nothing half done.
            self._study(result, frame, options, subject == (options.view, options.regions))
            picture = self._draw(options)
            self._subject = options.view, options.regions
            return picture

    def _study(self, result: StoredResult, frame: int, options: StillOptions, same: bool) -> None:
        if same and 0 <= frame - self._recent[-1].frame <= _LONGEST_SKIP:
            # A player that skips frames is followed in one step, so that it can catch up.
            first = max(self._recent[-1].frame + 1, frame)
        else:
            self._studies, self._drawn = Studies(result, options.view), None
            self._recent = deque(maxlen=self._studies.settling + 1)
            first = self._studies.first_needed(frame)
        if first <= frame:
            with closing(result.iter_labels(first, frame, options.regions)) as labels:
                for index, ids in enumerate(labels, first):
                    rgb = result.source.frame(index).rgb()
                    self._recent.append(self._studies.study(index, ids, rgb))

    def _draw(self, options: StillOptions) -> Bytes:
        controls = options.model_dump(include=_CONTROLS)
        if self._drawn and self._drawn[0] == controls:
            _, painter, last, picture = self._drawn
        else:
            painter, last = Painter(options.view, options), -1
        for study in self._recent:
            if study.frame > last:
                picture = painter.paint(study)
        self._drawn = controls, painter, self._recent[-1].frame, picture
        return picture


_caches = LatestCaches(_Cache, _CACHED_RESULTS)
