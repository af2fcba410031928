"""Following what a correction has added to an object, or removed from it.

A tracker that is started again from the corrected frame soon repeats its mistake, so its opinion
is only one cue here. The others are measured close up, against what lies beside the patch. The
weights were chosen on the mistakes that both trackers make in the clips of the objects' benchmark.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from segcore._util.arrays import Doubles, Floats, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.objects import NO_RUNS, MaskRuns, from_runs, to_runs
from segcore.objects.cues.anchor import Anchor
from segcore.objects.cues.histograms import (
    COLOURS,
    blended,
    colour_bins,
    contrast,
    histogram,
    log_ratio,
    smoothed,
    surroundings,
)
from segcore.objects.cues.motion import WindowMotion, best_shift
from segcore.objects.cues.pixels import describe, distance_to, pieces_at, snapped_mask, weighed
from segcore.objects.cues.shares import Shares, per_pixel, pooled
from segcore.objects.cues.window import FrameWindow, bounding_box
from segcore.objects.interface import TrackerPicture

_PIXELS = 20_000
_RATE = 0.1
_ALIKE = 0.35  # Bhattacharyya's coefficient with its recent colours, below which a patch has slid.
_GROWTH = 1.6  # On its own evidence it may grow so much against the object, and no more.
_IDLE = 8  # Frames in a row in which it may change next to nothing.
_CLEAR = 2.8  # A patch whose cues add up to less than this earns doubt.
_MOST_DOUBT = 0.35


class MaskedPicture(NamedTuple):
    """A frame, with the mask that is being corrected."""

    picture: TrackerPicture
    mask: Mask


@dataclass(frozen=True)
class Patch:
    """What is known of some changed pixels. Lengths are in the frame's pixels."""

    adds: bool
    guessed: bool
    confirmable: bool
    """Whether the tracker's agreement counts as proof. After a small removal that was only guessed,
    it tends to drop all else of that colour too."""
    caution: float
    """Added to its share, where doubt is reckoned."""
    share: float
    """Its first area, over that of the object."""
    depth: float
    """How far from the mask's outline it first reached."""
    attached: bool
    """Whether it first touched that outline."""
    anchor: Anchor
    supervoxels: Shares
    first_colours: Floats
    colours: Floats
    hidden: MaskRuns
    """Its pixels that the old mask has right in this frame. It may lose them again."""
    velocity: Doubles
    age: int = 0
    idle: int = 0
    doubt: float = 0
    """Adds up over frames, and faster for a large patch with weak cues. Past `_MOST_DOUBT`, it
    keeps only what the tracker confirms."""

    @classmethod
    def of(
        cls, frame: MaskedPicture, pixels: Mask, adds: bool, guessed: bool, caution: float
    ) -> "Patch":
        """`caution` is the tracker's. It applies to removals, and to slivers along the outline."""
        window, is_open = _window_round(pixels, frame.picture), frame.mask != adds
        features = describe(window.crop(frame.picture.rgb))
        inside = window.cover(pixels)
        colours = _colours(features, inside, window.cover(is_open))
        depths = np.minimum(distance_to(~is_open)[pixels], max(frame.picture.size))
        area, whole = np.count_nonzero(pixels), np.count_nonzero(frame.mask | pixels)
        large = area > max(0.2 * whole, 0.01 * pixels.size)
        thinness = np.exp(-(distance_to(~pixels).max() ** 2) / (0.04**2 * whole))
        return cls(
            adds=adds,
            guessed=guessed,
            confirmable=bool(adds or large or not guessed),
            caution=caution * float(thinness + 0.4 * (not adds)),
            share=area / whole,
            depth=float(depths.max()),
            attached=bool(depths.min() < 3),
            anchor=Anchor(window, features, inside, bounding_box(frame.mask)),
            supervoxels=Shares.in_frame(frame.picture.finest_labels, pixels),
            first_colours=smoothed(colours),
            colours=colours,
            hidden=NO_RUNS,
            velocity=np.zeros(2),
        )

    def followed(
        self, changed: Mask, last: MaskedPicture, now: MaskedPicture, fresh: Mask
    ) -> "tuple[Mask, Patch] | None":
        """The pixels that it changes in the next frame, given those in the last. None if it ends.

        `fresh` is the tracker's own mask for that frame.
        """
        pixels = changed | from_runs(self.hidden, last.picture.size)
        if not pixels.any() or self.idle > _IDLE:
            return None
        before = _window_round(pixels, last.picture)
        if not ((inside := before.cover(pixels)) > 0.5).any():
            return None
        rgbs = last.picture.rgb, now.picture.rgb
        velocity = best_shift(*rgbs, before, inside, 0.7 * self.velocity, 0.3)
        window = before.moved(velocity, now.picture.size)
        step = _Step(self, window, now, fresh, describe(before.crop(last.picture.rgb)), inside)
        if step.likeness() < _ALIKE:
            return None
        changed, patch = step.finish(int(np.count_nonzero(now.mask | pixels)))
        return changed, replace(patch, velocity=velocity, age=self.age + 1)


class _Step:
    """A patch, brought onto a window of the next frame."""

    def __init__(
        self,
        patch: Patch,
        window: FrameWindow,
        now: MaskedPicture,
        fresh: Mask,
        last: Floats,
        inside: Floats,
    ) -> None:
        self._patch, self._window, self._now = patch, window, now
        self._features = describe(window.crop(now.picture.rgb))
        self._bins, self._motion = colour_bins(self._features), WindowMotion(self._features, last)
        self._carried = self._motion.carry(inside)
        self._size, self._away = float(np.sqrt(inside.sum())) + 2, distance_to(self._carried > 0.5)
        self._open = window.cover(now.mask != patch.adds)
        self._depth = distance_to(self._open < 0.5)
        self._agreed = window.cover(fresh == patch.adds)
        self._votes = self._motion.votes(2 * self._carried - 1)
        self._anchored = patch.anchor.cue(window, self._features, bounding_box(now.mask))
        self._colour = log_ratio(smoothed(patch.colours), 1e-4).take(self._bins)

    def likeness(self) -> float:
        counts = smoothed(histogram(self._bins, self._carried, self._carried, COLOURS))
        return float(np.sqrt(counts * smoothed(self._patch.colours))[..., 0].sum())

    def finish(self, object_area: int) -> tuple[Mask, Patch]:
        patch, window, picture = self._patch, self._window, self._now.picture
        confirmed = (self._agreed > 0.5) & patch.confirmable
        bias = 0.5 - 0.45 * np.tanh(patch.age / 15)
        scores = pooled(weighed(bias, self._cues()) * self._open, self._features)
        usual = patch.share * object_area * window.scale**2
        allowed = 0 if patch.doubt > _MOST_DOUBT else int(_GROWTH * usual) + 1
        found = self._chosen(scores, confirmed, allowed)

        clarity = (0.5 * scores + 2 * self._votes + self._anchored)[found & ~confirmed]
        stake = 1 / (object_area * window.scale**2) + patch.caution / max(int(found.sum()), 1)
        doubt = stake * max(float((_CLEAR - clarity).sum()), 0)
        right = self._open < 0.5
        drawn = found | (right & (distance_to(found) < 2))  # No sliver is left along the outline.
        scores = np.where(drawn, np.maximum(scores, 0.5), -np.maximum(np.abs(scores), 0.2))
        is_open = self._now.mask != patch.adds
        changed = snapped_mask(scores, window, picture.rgb) & is_open
        hidden = right & (self._carried > 0.5) & (self._colour > 0) & (allowed > 0)
        colours = _colours(self._features, (found | hidden).astype(np.float32), self._open)
        return changed, replace(
            patch,
            colours=blended(patch.colours, colours, _RATE, 2 * _RATE),
            hidden=to_runs(window.paste(hidden - np.float32(0.5), picture.size) & ~is_open),
            idle=0 if np.count_nonzero(found) > 0.1 * usual else patch.idle + 1,
            doubt=patch.doubt + doubt,
        )

    def _cues(self) -> list[tuple[float, Floats]]:
        patch, bins, motion, picture = self._patch, self._bins, self._motion, self._now.picture
        inside = 1 - self._open if patch.adds else self._open
        alike, _ = motion.evidence(inside, surroundings(inside) * (1 - self._carried))
        rest = self._open * (1 - self._carried)
        across = contrast(smoothed(histogram(bins, 1 - self._open, rest, COLOURS)), 1e-4)
        supervoxels = FrameRegions(self._window.ids(picture.finest_labels, picture.size))
        away = np.tanh(self._away / (0.3 * self._size))
        return [
            # Where the flow puts it.
            (0.2, (2 * self._carried - 1) * motion.trust),
            (0.35, self._votes),
            (2.0, self._anchored),
            (-0.6, away),
            (-1.0, np.tanh(self._depth / (patch.depth * self._window.scale + 2))),
            # What it looks like, and was made of.
            (0.7, self._colour),
            (0.4, log_ratio(patch.first_colours, 1e-4).take(bins)),
            (0.5, per_pixel(supervoxels, patch.supervoxels.at(supervoxels), bins.shape)),
            # Whether it belongs to the other side: by colour, by motion, and to the tracker.
            (0.4, across.take(bins)),
            (0.65 if patch.adds else -0.65, alike),
            (0.7 if patch.guessed else 2.0, self._agreed * (1 + 0.8 * away)),
        ]

    def _chosen(self, scores: Floats, confirmed: Mask, most: int) -> Mask:
        """The cells that continue the patch, with at most so many that are not confirmed."""
        found = (scores > 0) & (self._open > 0.5) & (self._away < 2 + 0.35 * self._size)
        if len(doubtful := scores[found & ~confirmed]) > most:
            found &= confirmed | (scores > np.sort(doubtful)[-most - 1])
        if self._patch.depth * self._window.scale > 2.5:  # It must not creep along the outline.
            square = np.ones((2, 2), np.uint8)
            solid = cv2.morphologyEx(found.view(np.uint8), cv2.MORPH_OPEN, square)
            found &= distance_to((solid > 0) & found & (self._depth > 1.5)) < 2.5
        found = pieces_at(found, self._carried > 0.5)
        if self._patch.attached:
            found = pieces_at(found, (self._depth < 3) | (self._agreed > 0.5))
        return found


def _window_round(pixels: Mask, picture: TrackerPicture) -> FrameWindow:
    margin = max(0.7 * np.sqrt(np.count_nonzero(pixels)), 0.035 * max(picture.size))
    return FrameWindow.around(bounding_box(pixels), margin, picture.size, _PIXELS, 1.5)


def _colours(features: Floats, inside: Floats, is_open: Floats) -> Floats:
    """Of a patch, and of what lies near it on the same side of the old outline."""
    away = distance_to(inside > 0.5)
    nearness = np.exp(-away / (0.5 * np.sqrt(inside.sum()) + 3)) + 0.05
    rest = is_open * (1 - inside) * nearness * (away > 1.5)
    return histogram(colour_bins(features), inside, rest.astype(np.float32), COLOURS)
