"""The first layer field: affine motions of blocks, clustered and assigned to pixels.

This is Wang and Adelson's procedure, as section 3.2 has it. A model is (3, 2): [x, y, 1] @ it is
the motion. Clusters start from the layers of the frame before.
"""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore.grouping.layers.paper.icm import Frames
from segcore.grouping.layers.paper.start import smoothed
from segcore.params.layers import Joint

_WORST_DISTORTION = 4.0  # Squared pixels. Beyond it, one model is as wrong as another.
_LEAST_DIFFERENCE, _WORST_DIFFERENCE = 16.0, 400.0  # Of U1; less than the least may be the light.
_PROOF = 0.7  # A true layer leaves under this share of the U1 that any other would.


def affine_models(motion: Floats, groups: Ints, count: int) -> Doubles:
    """Least-squares models for the pixels of `count` groups: (count, 3, 2)."""
    return _solve(_moments(motion, groups, count))


def model_flow(model: Doubles, shape: tuple[int, ...]) -> Floats:
    """(H, W, 2) motion of every pixel under a model."""
    rows, columns = np.arange(shape[0])[:, None, None], np.arange(shape[1])[:, None]
    return np.asarray(columns * model[0] + model[2] + rows * model[1], np.float32)


def cluster_blocks(
    motion: Floats, carried: Ints | None, known: int, wanted: int | None, most: int, params: Joint
) -> Doubles:
    """Models for a frame: those of the `known` layers in (H, W) `carried` first, then new ones."""
    rows, columns = (np.arange(side) // params.block for side in motion.shape[:2])
    blocks = (rows[:, None] * (columns[-1] + 1) + columns).astype(np.int32)
    moments = _moments(motion, blocks, int(blocks[-1, -1]) + 1)
    misfit = np.einsum("bij,bij->b", _outer(_solve(moments)), moments) / moments[:, 2, 2]
    good = misfit <= max(params.block_misfit**2, np.quantile(misfit, 0.3))
    moments = moments[good]

    models = np.empty((0, 3, 2))
    if carried is not None:
        models = affine_models(motion, carried, known)
        inside = np.bincount((blocks * known + carried).ravel(), minlength=len(good) * known)
        owners = inside.reshape(-1, known).argmax(1)[good]
        for layer in np.unique(owners):
            models[layer] = _consensus(moments[owners == layer], params.distinct**2)[0]
    limit, least = params.distinct**2, params.least_area * blocks.size
    while len(models) < (wanted or most) and limit > 1e-4:
        free = moments[~_near(models, moments, limit).any(0)]
        model, area = _consensus(free, limit)
        if area >= least or not len(models):
            models = np.concatenate([models, model[None]])
        elif wanted:
            limit /= 2
        else:
            break
    return models


def assign(motion: Floats, models: Doubles, carried: Ints | None, params: Joint) -> Ints:
    """Give each pixel the model that distorts its motion least, under the spatial constraint."""
    costs = np.empty((*motion.shape[:2], len(models)), np.float32)
    for layer, model in enumerate(models):
        miss = motion - model_flow(model, motion.shape)
        costs[..., layer] = np.minimum(miss[..., 0] ** 2 + miss[..., 1] ** 2, _WORST_DISTORTION)
        if carried is not None:
            costs[..., layer] += np.float32(params.memory) * (carried != layer)
    layers: Ints = costs.argmin(2).astype(np.int32)
    for _ in range(3):
        layers = smoothed(costs, layers, params.assignment_smoothness, params.radius)
    return layers


def proven(frames: Frames, models: Doubles, layers: Ints) -> Mask:
    """Which models match their own pixels clearly better than any other model does.

    A smooth motion field has ramps between layers and guesses in flat areas, which look affine and
    match nothing. The weakest go first, so that they do not count against the rest.
    """
    misses = np.empty((len(models), len(models)), np.float32)
    for layer, model in enumerate(models):
        differences = frames.differences(model_flow(model, layers.shape)).ravel()
        bounded = np.minimum(differences, _WORST_DIFFERENCE) + _LEAST_DIFFERENCE
        misses[layer] = np.bincount(layers.ravel(), bounded, len(models)) + 1e-3
    # With one neighbour, a strip that is about to be hidden matches nothing, and anything helps.
    proof = _PROOF if frames.before.size and frames.after.size else _PROOF**2
    kept = np.ones(len(models), bool)
    ratios = misses.diagonal() / misses * ~np.eye(len(models), dtype=bool)
    while kept.sum() > 1:
        doubts = np.where(kept, ratios[kept].max(0), 0)
        if doubts.max() < proof:
            break
        kept[doubts.argmax()] = False
    return kept


def at_rest(models: Doubles, layers: Ints, limit: float) -> Mask:
    """Which models, over their own pixels, are within `limit` of the largest layer's."""
    back = models[np.bincount(layers.ravel()).argmax()]
    moments = _moments(model_flow(back, layers.shape), layers, len(models))
    return _near(models, moments, limit**2).diagonal()


def _consensus(moments: Doubles, limit: float) -> tuple[Doubles, float]:
    """Grow a cluster from the block whose model most others are near. Returns it and its area."""
    if not len(moments):
        return np.zeros((3, 2)), 0
    own = _solve(moments[:: len(moments) // 200 + 1])
    model = own[_near(own, moments, limit).sum(1).argmax()]
    for _ in range(5):
        total = moments[_near(model[None], moments, limit)[0]].sum(0)
        model = _solve(total[None])[0] if total[2, 2] else model
    return model, total[2, 2]


def _near(models: Doubles, moments: Doubles, limit: float) -> Mask:
    """(M, B) whether a model's mean squared distortion over a block is within `limit`."""
    return np.einsum("mij,bij->mb", _outer(models), moments) <= limit * moments[:, 2, 2]  # type: ignore[no-any-return]


def _moments(motion: Floats, groups: Ints, count: int) -> Doubles:
    """(count, 5, 5) sums of the products of x, y, 1, dx and dy."""
    y, x = np.indices(groups.shape).reshape(2, -1)
    columns = [x, y, np.ones(groups.size), *motion.reshape(-1, 2).T.astype(np.float64)]
    moments = np.empty((count, 5, 5))
    for i, j in zip(*np.triu_indices(5), strict=True):
        moments[:, i, j] = moments[:, j, i] = np.bincount(
            groups.ravel(), columns[i] * columns[j], count
        )
    return moments


def _solve(moments: Doubles) -> Doubles:
    # The ridge gives a line of pixels, or none, a plain shift.
    normal = moments[:, :3, :3] + np.diag([1, 1, 1e-9])
    return np.asarray(np.linalg.solve(normal, moments[:, :3, 3:]), np.float64)


def _outer(models: Doubles) -> Doubles:
    """(M, 5, 5) forms that, summed against moments, give a model's squared distortion."""
    misses = np.concatenate([models, np.broadcast_to(-np.eye(2), (len(models), 2, 2))], 1)
    return np.einsum("mik,mjk->mij", misses, misses)  # type: ignore[no-any-return]
