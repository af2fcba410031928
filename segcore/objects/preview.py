"""An object's mask on one frame, for prompts that are not yet saved."""

from collections import deque
from contextlib import ExitStack

import numpy as np

from segcore._util.arrays import Mask
from segcore.formats.manifest import Manifest
from segcore.formats.stored import StoredResult
from segcore.objects.checks import check_prompts
from segcore.objects.footage import read_scene
from segcore.objects.interface import PromptScene
from segcore.objects.loading import load_tracker
from segcore.objects.prompts import Prompts, Tracker
from segcore.objects.revision import Revision
from segcore.objects.selection import select
from segcore.objects.trackers import available_trackers, local_tracker
from segcore.objects.warm import warm_up

_scenes: deque[tuple[Manifest, int, PromptScene]] = deque(maxlen=4)


def preview(result: StoredResult, name: str | None, prompts: Prompts, frame: int) -> Mask:
    """The (H, W) pixels that the object would have, given all its prompts, saved or not.

    Nothing is tracked. Clicks correct the saved mask of their frame, so unsaved prompts on other
    frames have no effect yet. Further calls for a frame are quick while `result.manifest` lives.
    """
    result.span(frame, frame)
    check_prompts(result.manifest, prompts)
    objects = result.objects
    with ExitStack() as stack:
        earlier = stack.enter_context(objects.open(name)) if name in objects.records else None
        ran = earlier.record.tracker if earlier else None
        tracker = local_tracker(prompts.tracker, ran)
        revision = Revision(result.manifest, prompts, tracker, earlier)
        mask = _own_mask(result, revision, tracker, frame)
    if name is None:
        return mask
    return mask & ~objects.claimed(name, frame, shown=frame in prompts.shown_frames)


def warm() -> None:
    """Load every tracker that is available, so that no preview waits for one."""
    for tracker in available_trackers():
        warm_up(tracker)


def _own_mask(result: StoredResult, revision: Revision, tracker: Tracker, frame: int) -> Mask:
    manifest, shot = result.manifest, revision.shot_at(frame)
    nothing = np.zeros((manifest.height, manifest.width), bool)
    if shot is None:
        return nothing
    saved = revision.earlier.mask(frame) if revision.earlier else nothing
    if frame not in shot.changed:
        return saved
    if shot.root is None:
        said, guess = revision.correction(frame)
    else:
        said, guess = revision.prompts[frame], None if frame == shot.root else saved
    return select(load_tracker(tracker), _scene(result, frame), manifest, said, guess)


def _scene(result: StoredResult, frame: int) -> PromptScene:
    for manifest, index, scene in tuple(_scenes):
        if manifest is result.manifest and index == frame:
            return scene
    scene = read_scene(result, frame)
    scene.neighbours()  # Now, since the scene may outlive the files of this `result`.
    _scenes.append((result.manifest, frame, scene))
    return scene
