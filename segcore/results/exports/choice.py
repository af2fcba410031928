"""The thing that a matte's own ids, masks, boxes and clicks choose."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce

import numpy as np
from pydantic import ValidationError

from segcore._util.arrays import Ints, Mask
from segcore.errors import ResultError
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.stored import StoredResult
from segcore.objects.masks import check_masks, mask_text, read_mask
from segcore.objects.prompts import MaskPrompt, Prompts
from segcore.pipeline.objects import ObjectTracking
from segcore.pipeline.steps import Workspace
from segcore.results.checks import check_ids
from segcore.results.exports.spec import MatteExport
from segcore.results.mattes import frames_behind

_MOST_SHOTS = 500
_QUICK = 4_000_000  # Masks of no more pixels are decoded by the check, so that faults show at once.


def check_choice(result: StoredResult, spec: MatteExport) -> None:
    """Raise ResultError if it names a frame, pixel or region that the export lacks."""
    check_ids(result, spec.ids, spec.regions)
    width, height = result.manifest.width, result.manifest.height
    for frame in {*_outlined_frames(spec), *(click.frame for click in spec.clicks)}:
        result.span(frame)
    places = [("click", click.x, click.y) for click in spec.clicks]
    for kind, x, y in places + [("box", box.left, box.top) for box in spec.boxes]:
        if x >= width or y >= height:
            message = f"The {kind} at ({x}, {y}) is outside the {width}×{height} frame."
            raise ResultError(f"{kind}_outside", message)
    if check_masks(spec.masks, result.manifest) + len(spec.masks) * width * height / 8 <= _QUICK:
        for mask in spec.masks:
            read_mask(mask, result.manifest)
    shots, level = _shots(result, spec), result.level(spec.regions)
    shown = _outlined_frames(spec)
    shown += [click.frame for click in spec.clicks if click.add]
    shown += [level[region].first_frame for region in spec.ids]
    if spec.follow and len(_ids_by_shot(result, spec)) > _MOST_SHOTS:
        message = (
            f"Ids can be followed in at most {_MOST_SHOTS} shots; export fewer frames at once."
        )
        raise ResultError("too_many_shots", message)
    if not any(frame in shots for frame in shown):
        span = result.span(spec.first_frame, spec.last_frame)
        raise ResultError(
            "empty_matte",
            f"Nothing is chosen in the shots of frames {span.start} to {span[-1]}. "
            "A choice holds for its own shot, and not across a cut.",
        )


def tracking_of(result: StoredResult, spec: MatteExport) -> ObjectTracking:
    """The choice as an unnamed object, in the shots that are exported."""
    shots = _shots(result, spec)
    masks = [
        MaskPrompt(frame=mask.frame, png=mask.png, index=mask.index, rough=not spec.exact)
        for mask in spec.masks
        if mask.frame in shots
    ]
    try:
        prompts = Prompts(
            clicks=tuple(click for click in spec.clicks if click.frame in shots),
            boxes=tuple(box for box in spec.boxes if box.frame in shots),
            masks=(*masks, *_masks_of_ids(result, spec)),
            tracker=spec.tracker,
        )
    except ValidationError as error:  # An object's limits, which the ids' masks count against.
        fault = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ResultError("bad_prompt", f"The choice cannot be tracked: {fault}.") from error
    needed = frames_behind(result.manifest, result.span(spec.first_frame, spec.last_frame))
    return ObjectTracking(
        name=None,
        prompts=prompts,
        created=0,
        regions=spec.regions,
        first_frame=needed[0],
        last_frame=needed[-1],
    )


def chosen_ids(result: StoredResult, spec: MatteExport, workspace: Workspace) -> Ints:
    """The regions that are in the matte in all frames, whatever is tracked beside them."""

    @lru_cache(1)
    def labels(frame: int) -> Ints:
        workspace.report(0)
        return result.labels(frame, spec.regions)

    shots = _shots(result, spec)
    chosen: dict[int, bool] = {}
    if not spec.follow:
        for frame in sorted({mask.frame for mask in spec.masks if mask.frame in shots}):
            own = (read_mask(mask, result.manifest) for mask in spec.masks if mask.frame == frame)
            chosen = _covered(labels(frame), reduce(np.logical_or, own)) | chosen
    chosen |= dict.fromkeys(spec.ids, True)
    # In the order of their frames, so that each is decoded once; then the later click wins.
    clicks = [
        click for click in spec.clicks if click.frame in shots and (chosen or not spec.follow)
    ]
    under = {
        click: int(labels(click.frame)[click.y, click.x])
        for click in sorted(clicks, key=lambda click: click.frame)
    }
    for click in clicks:
        if not spec.follow or under[click] in chosen:
            chosen[under[click]] = click.add
    return np.array([region for region, taken in chosen.items() if taken and region], np.int32)


def region_masks(
    result: StoredResult, ids: Ints, regions: int | None, span: range
) -> Iterator[Mask]:
    """(H, W) for each frame: the pixels of these regions."""
    table = np.zeros(ids.max(initial=0) + 2, bool)
    table[ids] = True
    for labels in result.iter_labels(span.start, span.stop - 1, regions):
        yield table.take(labels, mode="clip")


def _masks_of_ids(result: StoredResult, spec: MatteExport) -> Iterator[MaskPrompt]:
    """Ids join each mask or box of their shot. Alone, they show the thing once all have begun."""
    level = result.level(spec.regions)
    for shot, ids in _ids_by_shot(result, spec).items():
        frames = {frame for frame in _outlined_frames(spec) if frame in shot}
        for frame in sorted(frames) or [max(level[region].first_frame for region in ids)]:
            (mask,) = region_masks(result, np.array(ids), spec.regions, range(frame, frame + 1))
            if mask.any():
                yield MaskPrompt(frame=frame, png=mask_text(mask))


def _ids_by_shot(result: StoredResult, spec: MatteExport) -> dict[range, list[int]]:
    """Those in the shots that are exported."""
    level, exported = result.level(spec.regions), _shots(result, spec)
    borders = [*(shot.first_frame for shot in result.manifest.shots), len(result)]
    by_shot = defaultdict(list)
    for region in spec.ids:
        if (frame := level[region].first_frame) in exported:
            after = bisect(borders, frame)
            by_shot[range(borders[after - 1], borders[after])].append(region)
    return by_shot


def _outlined_frames(spec: MatteExport) -> list[int]:
    return [*(mask.frame for mask in spec.masks), *(box.frame for box in spec.boxes)]


def _shots(result: StoredResult, spec: MatteExport) -> range:
    """The frames of the shots that the export reaches into."""
    span, manifest = result.span(spec.first_frame, spec.last_frame), result.manifest
    return range(manifest.shot_at(span[0]).first_frame, manifest.shot_at(span[-1]).last_frame + 1)


def _covered(labels: Ints, mask: Mask) -> dict[int, bool]:
    """For each id, whether it is among the regions whose union overlaps the mask best."""
    present = FrameRegions(labels)
    inside = np.bincount(present.index[mask], minlength=len(present.ids))
    order = np.argsort(-inside / present.area, kind="stable")
    union = mask.sum() + np.cumsum((present.area - inside)[order])
    last = int(np.argmax(np.cumsum(inside[order]) / union))
    return {region: rank <= last for rank, region in enumerate(present.ids[order].tolist())}
