"""Keeping regions inside and outside the outlines of objects.

Each pixel has an owner: 0, or one of the named objects, from 1. Every owner's supervoxels are
grouped on their own, and a region's number leaves its owner as the remainder: number = the owner's
own number × owners + owner. Rendering then moves the last stray pixels to their side.
"""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.formats.stored import StoredResult
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.grouping.interface import Assignment, Summary, frame_ids
from segcore.grouping.methods import method_for
from segcore.grouping.regions.restriction import restricted
from segcore.grouping.regions.windows import MergeState
from segcore.params import Params

_SAMPLES = 16  # Frames on which an object's present number of regions is counted.
_LEAST_OUTSIDE = 10  # Regions that are left for the rest of the picture, whatever objects take.
_REACH = 48  # Pixels beyond the strays in which their new region is looked for.


@dataclass(frozen=True)
class Owned:
    """What a window leaves of one owner."""

    state: MergeState | None
    """None until the owner has shown in the shot."""
    assignment: Assignment | None
    """None if it does not show in this window."""
    presence: int = 0
    """In how many of the window's decided frames it shows."""


def owner_maps(
    result: StoredResult, names: Sequence[str], span: range
) -> Generator[Bytes, None, None]:
    """(H, W) owners for each frame."""
    objects = result.objects
    table = np.zeros(len(objects.names) + 1, np.uint8)
    table[[objects.index(name) for name in names]] = np.arange(len(names)) + 1
    with closing(objects.iter_indices(span)) as frames:
        yield from map(table.take, frames)


def budgets(
    result: StoredResult, wanted: Mapping[str, int | None], regions: int
) -> tuple[list[int], float]:
    """Each object's number of regions, and the number in a whole frame that is as fine as the
    finest. An object without a number keeps the share of the regions that it has now."""
    counts, finest = [], 0.0
    for name, count in wanted.items():
        result.objects.index(name)
        sizes, shares = [], []
        for frame in np.unique(np.linspace(0, len(result) - 1, _SAMPLES).astype(int)).tolist():
            if (mask := result.objects.mask(name, frame)).any():
                sizes.append(mask.mean())
                if count is None:
                    _, places, areas = np.unique(result.labels(frame), False, True, True)
                    shares.append(
                        np.mean(np.bincount(places[mask], minlength=len(areas)) > areas / 5)
                    )
        counts.append(count or max(round(regions * (np.mean(shares) if shares else 0.1)), 1))
        finest = max(finest, count / float(np.median(sizes))) if count and sizes else finest
    return counts, finest


def supervoxel_owners(frame: SupervoxelFrame, owners: Bytes, count: int) -> Ints:
    """A supervoxel goes to the owner of most of it, but each owner in view gets at least one."""
    small = cv2.resize(owners, frame.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    overlaps = np.bincount((frame.labels * count + small).ravel(), minlength=len(frame.ids) * count)
    overlaps = overlaps.reshape(-1, count)
    chosen: Ints = overlaps.argmax(1).astype(np.int32)
    for owner in np.setdiff1d(np.flatnonzero(overlaps.any(0)), chosen):
        chosen[overlaps[:, owner].argmax()] = owner
    return chosen


def group_by_owner(
    earlier: Sequence[Owned] | None,
    blocks: Sequence[tuple[Any, list[tuple[Ints, Ints]]]],
    decided: int,
    params: Params,
    counts: Sequence[int],
) -> tuple[tuple[Owned, ...], Assignment]:
    """Group a window. Each block comes with its frames' supervoxel ids and their owners."""
    owners = len(counts) + 1
    frames = [frame for _, own in blocks[:decided] for frame in own]
    presence = sum(np.bincount(owner, minlength=owners) > 0 for _, owner in frames)
    outside = params.regions - round(np.dot(counts, np.asarray(presence)[1:]) / len(frames))
    owned = []
    for owner, count in enumerate([max(outside, _LEAST_OUTSIDE), *counts]):
        inside = [(block, _shares(own, owner)) for block, own in blocks]
        due = sum(len(ids) > 0 for _, (ids, _) in inside[:decided])
        state, assignment = earlier[owner].state if earlier else None, None
        if due:
            method = method_for(params.model_copy(update={"regions": count}))
            parts = [restricted(block, *shares) for block, shares in inside if len(shares[0])]
            state, assignment = method.group(state, None, parts, due)
        owned.append(Owned(state, assignment, int(np.asarray(presence)[owner])))
    return tuple(owned), _joined(owned, frames)


def _shares(frames: Sequence[tuple[Ints, Ints]], owner: int) -> tuple[Ints, Floats]:
    """The ids that an owner has in some frames, and for what share of their time there."""
    ids, rows = np.unique(np.concatenate([ids for ids, _ in frames]), return_inverse=True)
    own = np.concatenate([owners for _, owners in frames]) == owner
    shares = (np.bincount(rows, own) / np.bincount(rows)).astype(np.float32)
    return ids[shares > 0], shares[shares > 0]


def _joined(owned: Sequence[Owned], frames: Sequence[tuple[Ints, Ints]]) -> Assignment:
    """One assignment by frame. Its colours have rows of their own, after those of the frames."""
    keys, regions, colours = [], [], []
    for place, (ids, owners) in enumerate(frames):
        keys.append(frame_ids(place, len(ids)))
        regions.append(owners.copy())
        for owner, one in enumerate(owned):
            if one.assignment:
                rows = np.searchsorted(one.assignment.ids, ids[owners == owner])
                regions[-1][owners == owner] += one.assignment.regions[rows] * len(owned)
        colours.append(np.zeros((len(ids), 4), np.float32))
    for owner, one in enumerate(owned):
        if one.assignment:
            regions.append(one.assignment.regions * len(owned) + owner)
            colours.append(one.assignment.colours)
    return Assignment(
        len(frames), np.concatenate(keys), np.concatenate(regions), np.vstack(colours), {}, True
    )


def joint_summary(summaries: Mapping[int, tuple[Summary, int, float]], owners: int) -> Summary:
    """One hierarchy from each owner's, with one of its regions and its share of the frames.

    All owners grow coarser at the same pace, and no merge crosses an outline until each is whole.
    """
    merges, falls, levels, roots, total = [], [], [], [], 0.0
    for owner, (summary, region, share) in summaries.items():
        counts = np.append(summary.regions, summary.merge_regions)
        merges.append(summary.merges * owners + owner)
        falls.append(-np.diff(counts) * share)
        levels.append(counts[:-1] / max(counts[0], 1e-6))
        roots.append((summary.merges[-1, 0] if len(summary.merges) else region) * owners + owner)
        total += summary.regions * share
    order = np.argsort(-np.concatenate(levels), kind="stable")
    counts = total - np.cumsum([0, *np.concatenate(falls)[order]])
    last = np.column_stack([roots[:1] * (len(roots) - 1), roots[1:]])
    return Summary(
        total,
        np.vstack([np.vstack(merges)[order], last]).astype(np.int32),
        np.append(counts[1:], np.linspace(counts[-1], min(counts[-1], 1), len(roots))[1:]).astype(
            np.float32
        ),
    )


def conformed(labels: Ints, owners: Bytes, count: int, offset: int) -> Ints:
    """Give each pixel whose region has another owner the nearest region of its own owner.

    The shot's ids start at `offset`. Id 0, which is transparent, stays.
    """
    opaque = labels > 0
    strays = ((labels - offset) % count != owners) & opaque
    labels = labels.copy()
    for owner in np.unique(owners[strays]).tolist():
        own = owners == owner
        left, top, width, height = cv2.boundingRect((own & strays).view(np.uint8))
        near = np.s_[
            max(top - _REACH, 0) : top + height + _REACH,
            max(left - _REACH, 0) : left + width + _REACH,
        ]
        right, wrong = own[near] & ~strays[near] & opaque[near], own[near] & strays[near]
        if right.any():
            _, nearest = cv2.distanceTransformWithLabels(
                (~right).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            labels[near][wrong] = labels[near][right][nearest[wrong] - 1]
        else:
            elsewhere = labels[own & ~strays & opaque]
            labels[near][wrong] = elsewhere[0] if len(elsewhere) else offset + owner
    return labels
