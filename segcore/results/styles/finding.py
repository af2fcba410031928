"""Find where a region that has come out of hiding lay in an earlier frame."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore.formats.frame_regions import find
from segcore.results.styles.affine import about_origin, modelled
from segcore.results.styles.maps import model_errors
from segcore.results.styles.rasters import size_of, warped
from segcore.results.styles.small_frame import SmallFrame

_FOUND = 24  # The mean difference in colour under which a match counts at all.
_SEARCHED = 4  # How many regions are searched for in a frame, the largest first.


def found_again(
    offsets: Floats,
    models: Doubles,
    known: Mask,
    now: SmallFrame,
    key: SmallFrame,
    among: Mask | bool = True,
) -> Floats:
    """Mend a map to `key`, given its regions' models and the pixels that were followed all the way.

    A lost region is tried with the models of the others, and all over the place that its id had.
    Only the regions that are `among` take part.
    """
    regions, seen = now.regions, now.shares(known)
    wrong = now.shares(now.errors(warped(key.rgb, offsets)) > _FOUND) > 0.5
    lost = np.flatnonzero(((seen < 0.3) | wrong) & (regions.area >= 12) & among)
    lost = lost[np.argsort(-regions.area[lost], kind="stable")]
    searched = lost[find(key.regions.ids, regions.ids[lost])[0]][:_SEARCHED]
    models, found = about_origin(models, now.centres), np.zeros(len(seen), bool)
    others = models[(seen > 0.5) & ~wrong & among]
    for region in lost.tolist():
        pixels, home = now.pixels(region), regions.ids[region]
        tried = np.concatenate([models[region][None], others])
        if region in searched and len(pixels) >= 64:
            old = key.pixels(int(np.searchsorted(key.regions.ids, home)))
            tried = np.concatenate([tried, _search(pixels, old, now, key)[None]])
        errors = model_errors(tried, pixels, now.rgb, key.rgb)
        best = int(errors.argmin())
        # One plain patch matches any other, so only its texture or its id can vouch for a match.
        colours = now.rgb[pixels[:, 1], pixels[:, 0]]
        textured = errors[best] < 0.55 * np.abs(colours - colours.mean(axis=0)).mean()
        at_home = (
            seen[region] < 0.3 and errors[best] < 6 and _lands_on(tried[best], pixels, key) == home
        )
        if errors[best] < min(0.7 * errors[0], _FOUND) and (textured or at_home):
            models[region], found[region] = tried[best], True
    if not found.any():
        return offsets
    rigid = modelled(models, regions.index, np.zeros_like(now.centres))
    return np.where(found[regions.index, None], rigid, offsets)


def _lands_on(model: Doubles, pixels: Ints, key: SmallFrame) -> int:
    """The label at the place to which a model takes the middle one of some pixels."""
    x, y = pixels[len(pixels) // 2] @ (model[:2] + np.eye(2)) + model[2]
    width, height = size_of(key.labels)
    return int(key.labels[int(y), int(x)]) if 0 <= x < width and 0 <= y < height else -1


def _search(pixels: Ints, old: Ints, now: SmallFrame, key: SmallFrame) -> Doubles:
    """The turn, zoom and shift that best lay (N, 2) pixels on some of the (M, 2) old ones.

    Points are complex numbers here, so that a turn with a zoom is one factor.
    """
    centre = complex(*pixels.mean(axis=0))
    spacing = max(round((len(old) / 200) ** 0.5), 2)
    spots = np.vstack([old.mean(axis=0), old[(old % spacing == 0).all(axis=1)]]) @ [1, 1j]
    factors = np.exp(1j * np.radians([0, -12, 12, -24, 24]))
    around = np.array([x + 1j * y for x in (0, -1, 1) for y in (0, -1, 1)])
    for step in (0.5, 0.3, 0.2, 0.1, 0.0):
        factor, spot = (each.ravel() for each in np.meshgrid(factors, spots))
        rows = np.column_stack([factor - 1, 1j * (factor - 1), spot - factor * centre])
        models = np.dstack([rows.real, rows.imag])
        best = model_errors(models, pixels, now.rgb, key.rgb).argmin()
        factors, spots = (
            factor[best] * (1 + 0.2 * step * around),
            spot[best] + spacing * step * around,
        )
    return np.asarray(models[best], np.float64)
