"""Warnings that can be given only once every frame has been read."""

from collections.abc import Iterable

import numpy as np

from segcore._util.arrays import Mask


def frame_warnings(patched: Mask, cuts: Iterable[int] = ()) -> list[str]:
    """`patched` has an entry for each frame. `cuts` are the frames named to add or remove a cut."""
    warnings = []
    if patched.any():
        edges = np.flatnonzero(np.diff(patched, prepend=False, append=False)).reshape(-1, 2)
        runs = [str(a) if b == a + 1 else f"{a} to {b - 1}" for a, b in edges]
        which = "Frames {} are" if patched.sum() > 1 else "Frame {} is"
        warnings.append(
            f"{which.format(', '.join(runs))} damaged in the source, and filled in as a player "
            "would. The frames up to the next key frame may show it too."
        )
    if beyond := sorted({frame for frame in cuts if frame >= len(patched)}):
        warnings.append(
            f"`cuts` names frames past the last, which is {len(patched) - 1}: "
            f"{', '.join(map(str, beyond))}."
        )
    return warnings
