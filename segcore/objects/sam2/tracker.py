"""The `sam2` tracker: the model on key frames, and more of them where their neighbours disagree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from threading import Lock
from typing import NamedTuple, Self

import numpy as np
import torch

from segcore._util.arrays import Doubles, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.shares import Shares
from segcore.objects.cues.window import Box, FrameWindow, bounding_box, centre_of
from segcore.objects.interface import PromptScene, TrackerPicture
from segcore.objects.prompts import BoxPrompt, ClickPrompt
from segcore.objects.sam2 import choosing
from segcore.objects.sam2.between import KeyFrame, between
from segcore.objects.sam2.model import Memory, Proposal, Sam2
from segcore.objects.sam2.views import EncodedWindow, close_up, whole_frame

_GAP = 4  # Frames from one regular key frame to the next.
_AGREEMENT = 0.8  # Where two keys overlap less than this, the frame half way becomes one.
_SPARE, _MOST_SPARE = 0.15, 4.0  # Such keys that each frame earns, and that can be saved up.
_RECENT = 2


@dataclass(frozen=True)
class Sam2State:
    """An object at a key frame. Its size does not depend on how far it has been tracked."""

    mask: Mask
    prompted: tuple[Memory, ...]
    """Close-ups from the first prompted frame, and from the latest if that is another."""
    afar: Memory
    """From the whole of a prompted frame, to find the object again."""
    recent: tuple[Memory, ...]
    """From the last key frames that showed it, latest first."""
    sides: Doubles
    """Width and height of its box. They fall slowly, since a part may only be hidden."""
    velocity: Doubles
    regions: Shares
    """From the last key frame in which it was in plain sight."""
    spare: float
    """How many further key frames may be spent now."""


class _Detection(NamedTuple):
    view: EncodedWindow
    proposal: Proposal
    mask: Mask


class Sam2Tracker:
    """An `ObjectTracker` that runs SAM 2.1."""

    state_type = Sam2State
    caution = 0.35

    def __init__(self) -> None:
        self._model = Sam2()

    def on_threads(self, count: int) -> Self:
        """Give the model so many cores, when the calling thread runs it."""
        torch.set_num_threads(count)
        return self

    def from_box(self, scene: PromptScene, box: BoxPrompt) -> Mask:
        return choosing.from_box(self._model, scene, box)

    def from_rough(self, scene: PromptScene, rough: Mask) -> Mask:
        return choosing.from_rough(self._model, scene, rough)

    def from_clicks(self, scene: PromptScene, clicks: tuple[ClickPrompt, ...]) -> Mask:
        return choosing.from_clicks(self._model, scene, clicks)

    def part_at(self, scene: PromptScene, mask: Mask, click: ClickPrompt, first: Box) -> Mask:
        return choosing.part_at(self._model, scene, mask, click, first)

    def start(self, picture: TrackerPicture, mask: Mask, earlier: Sam2State | None) -> Sam2State:
        if earlier is not None and not mask.any():
            return replace(earlier, mask=mask, recent=())
        box = bounding_box(mask)
        near, afar = (
            EncodedWindow(self._model, picture.rgb, window).remember(mask)
            for window in (close_up(box, picture.size), whole_frame(picture.size))
        )
        return Sam2State(
            mask=mask,
            prompted=(near,) if earlier is None else (earlier.prompted[0], near),
            afar=afar,
            recent=(),
            sides=np.array(box[2:], float),
            velocity=np.zeros(2),
            regions=Shares.in_frame(picture.regions, mask),
            spare=2.0,
        )

    def follow(
        self, state: Sam2State, first: TrackerPicture, pictures: Iterable[TrackerPicture]
    ) -> Iterator[tuple[Mask, Sam2State]]:
        key, pictures = KeyFrame(first, state.mask), iter(pictures)
        while stretch := list(islice(pictures, _GAP)):
            state = self._advanced(state, key, stretch[-1], len(stretch))
            masks, spent = self._filled(
                state, key, end := KeyFrame(stretch[-1], state.mask), stretch[:-1]
            )
            state = replace(
                state, spare=min(state.spare - spent + _SPARE * len(stretch), _MOST_SPARE)
            )
            for mask in (*masks, state.mask):
                yield mask, state
            key = end

    def _advanced(
        self, state: Sam2State, key: KeyFrame, picture: TrackerPicture, frames: int
    ) -> Sam2State:
        """At the next key frame."""
        seen = None
        if key.mask.any():
            window = _window_round(key.mask, state.sides)
            seen = self._seen(state, picture, window.moved(state.velocity * frames, picture.size))
        if seen is None or seen.view.cuts_off(seen.mask):
            seen = self._searched(state, picture) or seen
        if seen is None:
            return replace(state, mask=np.zeros_like(key.mask), velocity=np.zeros(2))
        sides = np.array(bounding_box(seen.mask)[2:], float)
        moved = centre_of(seen.mask) - key.centre if key.mask.any() else np.zeros(2)
        in_sight = np.prod(sides) > 0.6 * np.prod(state.sides)
        return replace(
            state,
            mask=seen.mask,
            recent=(seen.view.remember_proposal(seen.proposal), *state.recent)[:_RECENT],
            sides=np.maximum(sides, state.sides * 0.97**frames),
            velocity=0.7 * moved / frames,
            regions=Shares.in_frame(picture.regions, seen.mask) if in_sight else state.regions,
        )

    def _seen(
        self, state: Sam2State, picture: TrackerPicture, window: FrameWindow, afar: bool = False
    ) -> _Detection | None:
        view = EncodedWindow(self._model, picture.rgb, window)
        prompted = (state.afar, *state.prompted[-1:]) if afar else state.prompted
        memories = [(memory, 0) for memory in prompted]
        memories += [(memory, age) for age, memory in enumerate(state.recent, 1)]
        proposal = max(view.recall(memories), key=lambda one: one.quality)
        mask = view.mask(proposal)
        return _Detection(view, proposal, mask) if proposal.present > 0 and mask.any() else None

    def _searched(self, state: Sam2State, picture: TrackerPicture) -> _Detection | None:
        """Look at the whole frame, and then closely at what that finds."""
        seen = self._seen(state, picture, whole_frame(picture.size), afar=True)
        if seen is None or _was_elsewhere(state.regions, picture, seen.mask):
            return None
        window = _window_round(seen.mask, state.sides)
        return seen if window == seen.view.window else self._seen(state, picture, window)

    def _filled(
        self,
        state: Sam2State,
        first: KeyFrame,
        second: KeyFrame,
        pictures: Sequence[TrackerPicture],
    ) -> tuple[list[Mask], int]:
        """The masks between two keys, and how many further keys were spent on them."""
        if not pictures:
            return [], 0
        middle, steps = len(pictures) // 2, len(pictures) + 1
        mask, agreement = between(pictures[middle], first, second, (middle + 1) / steps)
        comes_or_goes = first.mask.any() != second.mask.any()
        if not comes_or_goes and (agreement >= _AGREEMENT or state.spare < 1):
            others = (
                mask if place == middle else between(picture, first, second, (place + 1) / steps)[0]
                for place, picture in enumerate(pictures)
            )
            return list(others), 0
        window = _window_round(mask if mask.any() else first.mask | second.mask, state.sides)
        seen = self._seen(state, pictures[middle], window)
        key = KeyFrame(pictures[middle], seen.mask if seen else np.zeros_like(mask))
        state = replace(state, spare=(state.spare - 1) / 2)
        before, early = self._filled(state, first, key, pictures[:middle])
        after, late = self._filled(state, key, second, pictures[middle + 1 :])
        return [*before, key.mask, *after], early + 1 + late


def loaded() -> Sam2Tracker:
    """This process's one copy of the model."""
    with _LOADING:
        return _load()


_LOADING, _load = Lock(), cache(Sam2Tracker)


def _window_round(mask: Mask, least_sides: Doubles) -> FrameWindow:
    left, top, width, height = bounding_box(mask)
    wide, high = max(width, round(least_sides[0])), max(height, round(least_sides[1]))
    box = left - (wide - width) // 2, top - (high - height) // 2, wide, high
    return close_up(box, (mask.shape[1], mask.shape[0]))


def _was_elsewhere(before: Shares, picture: TrackerPicture, mask: Mask) -> bool:
    """Whether a mask is mostly of regions that were in sight together with the object."""
    regions = FrameRegions(picture.regions)
    pixels = (Shares.in_frame(picture.regions, mask).values + 1) / 2 * regions.area
    own = pixels > 0.5 * regions.area
    return bool(pixels[own & (before.at(regions) < -0.8)].sum() > 0.5 * pixels.sum())
