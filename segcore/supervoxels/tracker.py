"""Carry supervoxels from each frame of a shot to the next."""

from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore._util.graph import Graph
from segcore._util.timing import stage
from segcore.cues.affine import dominant_motion, motion_at
from segcore.cues.light import exposure_after
from segcore.cues.matching import match_labels
from segcore.cues.planes import as_planes
from segcore.cues.textons import GRADIENT_TEXTONS, learn_codebook, nearest_textons
from segcore.params.regions import RegionSettings
from segcore.supervoxels.appearance import Models
from segcore.supervoxels.cores import interiors, skeletons
from segcore.supervoxels.cues import Cues
from segcore.supervoxels.diffusion import Prior, Samples, diffuse
from segcore.supervoxels.energy import with_consistency
from segcore.supervoxels.expansion import expand
from segcore.supervoxels.lifecycle import AREA, COLOUR, LIGHTNESS, MOTION, PLACE, Regrouped, regroup
from segcore.supervoxels.salience import salience
from segcore.supervoxels.unaries import unaries

_ROTA = 5  # A label is examined for a split once in this many frames.
# A join costs more on a moving thing, which so gets finer labels: this many times more for each
# unit of salience beyond `_FAINT`. Unexplained pixels are taken to have `_NEWBORN`.
_DETAIL, _FAINT, _NEWBORN = 8, 0.3, 0.4


@dataclass(frozen=True)
class TrackerState:
    """A tracked frame, with all that the next one needs. Its labels are numbered from 0."""

    frame: int
    """Within the shot."""
    labels: Ints
    """(H, W)"""
    ids: Ints
    """(N,) each label's name through the shot."""
    sources: Ints
    """(N,) its number in the frame before, or -1 if it is new."""
    next_id: int
    graph: Graph
    """As `regroup` gives it."""
    motions: Floats
    """(N, 2) to the next frame."""
    arrivals: Floats
    """(N, 2) from the frame before."""
    against_scene: Floats
    """(N, 2) `motions`, less the motion that most of the scene shares."""
    scene: Doubles
    """That motion, as `dominant_motion` gives it."""
    salience: Floats
    """(N,)"""
    panned: Floats
    """(2,) how far the scene's middle has moved in the frame since the shot began."""
    scene_motion: Floats
    """(2,) how far it moves to the next frame."""
    threshold: float
    exposure: float
    """As `exposure_after` gives it."""
    lab: Floats
    """Under the next frame's light, as are the models."""
    flashed: bool
    """Whether the light jumps on the way to the next frame."""
    black: bool
    coherence: Floats
    samples: Samples
    models: Models
    codebook: Floats
    """The filter bank's textons; empty when they are not used."""


def advance(
    last: TrackerState | None, cues: Cues, wanted: int, params: RegionSettings
) -> TrackerState:
    """Label a frame with about `wanted` labels, given the one before it in its shot."""
    with stage("features"):
        codebook, textons = _textons(last, cues, params)
    if last is None or last.black != cues.black:  # Nothing can be followed through black.
        kinds = len(codebook) or GRADIENT_TEXTONS
        samples, models = Samples.none(), Models.none(params.appearance.components, kinds)
        ids, motions, keep = np.empty(0, np.int32), np.empty((0, 2), np.float32), 0.0
        nothing = np.zeros(textons.shape, np.int32), ids > 0, motions[:, 0]
        found = _regroup(*nothing, cues, None, wanted, params)
    else:
        samples, found = _follow(last, cues, textons, wanted, params)
        models, ids, motions, keep = (
            last.models,
            last.ids,
            last.motions,
            _memory(last, cues, params),
        )

    with stage("models"):
        relit = cues.lab if cues.light == 1 else cues.lab * np.float32(cues.light)
        seen, light = cues.lab, cues.light
        if cues.flashed is not None:  # No colour that was learnt so far will be seen again.
            relit, seen, light, keep = cues.flashed, cues.flashed, 1.0, 0.0
        old = found.sources >= 0
        heirs = np.full(len(ids), -1, np.int32)
        heirs[found.sources[old]] = np.flatnonzero(old)
        find_cores = skeletons if params.diffusion.cores == "skeleton" else interiors
        cores = find_cores(found.labels, params.diffusion.core_depth)
        samples = samples.renewed(heirs, found.labels, cores, relit, params.diffusion.frames)
        models = models.updated(
            found.sources, found.labels, cores, seen, textons, keep, params.appearance.noise
        )
    with stage("label motion"):
        means = found.graph.nodes / found.graph.nodes[:, AREA, None]
        arrivals = means[:, MOTION].copy()
        arrivals[old] = motions[found.sources[old]]
        motions = arrivals if cues.following is None else means[:, MOTION].copy()
        if cues.following is not None and params.flow.match_labels:
            # Where a flash has burnt all out, a label had better go on as it was going.
            guesses = (motions, arrivals) if cues.flashed is None else (arrivals, motions)
            motions = match_labels(relit, cues.following, found.labels, found.graph.pairs, *guesses)
        scene = dominant_motion(means[:, PLACE], motions, found.graph.nodes[:, AREA])
        against_scene = motions - motion_at(scene, means[:, PLACE])
        known = [against_scene] if cues.following is not None or last is None else []
        if last is not None:
            known.append(arrivals - motion_at(last.scene, means[:, PLACE] - arrivals))
        salient = salience(found.labels, found.graph.pairs, means[:, COLOUR].copy(), known)

    exposure = last.exposure if last else 1.0
    if last and params.appearance.follow_light and cues.light == 1 and not last.flashed:
        earlier = last.graph.nodes[found.sources[old]]
        before = earlier[:, LIGHTNESS] / earlier[:, AREA]
        exposure = exposure_after(exposure, before, means[old, LIGHTNESS])

    panned = last.panned + last.scene_motion if last else np.zeros(2, np.float32)
    if last and last.black != cues.black:  # Another place, where nothing returns from before.
        panned += 4 * max(textons.shape)

    first_new = last.next_id if last else 0
    names = (first_new + np.cumsum(~old) - 1).astype(np.int32)
    names[old] = ids[found.sources[old]]
    return TrackerState(
        frame=last.frame + 1 if last else 0,
        labels=found.labels,
        ids=names,
        sources=found.sources,
        next_id=first_new + int((~old).sum()),
        graph=found.graph,
        motions=motions,
        arrivals=arrivals,
        against_scene=against_scene,
        scene=scene,
        salience=salient,
        panned=panned,
        scene_motion=motion_at(scene, (np.array(textons.shape[::-1]) / 2).astype(np.float32)),
        threshold=found.threshold,
        exposure=exposure,
        lab=relit,
        flashed=cues.flashed is not None,
        black=cues.black,
        coherence=cues.coherence,
        samples=samples,
        models=models.relit(light),
        codebook=codebook,
    )


def _follow(
    last: TrackerState, cues: Cues, textons: Bytes, wanted: int, params: RegionSettings
) -> tuple[Samples, Regrouped]:
    with stage("prior"):
        samples, prior = diffuse(
            last.samples,
            last.motions,
            last.against_scene,
            last.coherence,
            cues.lab,
            params.diffusion,
        )
    if last.flashed:  # The frame says too little for labels to be born or to join.
        held = params.tracking.model_copy(update={"novelty": 100, "hysteresis": 1e6})
        params = params.model_copy(update={"tracking": held})
    labels = _cut(prior, last, cues, textons, params)
    if params.tracking.chi_squared is not None:
        strayed = last.models.strayed(labels, cues.lab, params.appearance.noise)
        doubtful = np.append(strayed > params.tracking.chi_squared, False)[labels]
        if doubtful.any():
            labels = _cut_again(labels, doubtful, prior, last, cues, textons, params)
    examined = (last.ids + last.frame) % _ROTA == 0
    return samples, _regroup(labels, examined, last.salience, cues, last.threshold, wanted, params)


def _cut(
    prior: Prior,
    last: TrackerState,
    cues: Cues,
    textons: Bytes,
    params: RegionSettings,
) -> Ints:
    """Minimise eq. 4. Unexplained pixels get the number after the last label's."""
    energy, novelty = params.energy, params.tracking.novelty
    with stage("unaries"):
        models = last.models.gaussians(params.appearance.noise), last.models.surprise()
        planes = as_planes(last.lab), as_planes(cues.lab)
        candidates, costs = unaries(prior, *models, last.motions, planes, textons, energy, novelty)
    with stage("consistency"):
        strictness = params.superpixels.quality
        costs = with_consistency(candidates, costs, cues.maps, energy.consistency, strictness)
    with stage("cut"):
        return expand(candidates, costs, cues.weights, energy.cycles, energy.margin)


def _cut_again(
    labels: Ints,
    doubtful: Mask,
    prior: Prior,
    last: TrackerState,
    cues: Cues,
    textons: Bytes,
    params: RegionSettings,
) -> Ints:
    """Section IV-D: seed the doubtful pixels with new labels, and let them compete with the old.

    Pixels that a new label wins come back as unexplained, to be born when labels are regrouped.
    """
    count = len(last.ids)
    _, firsts, seeds = np.unique(cues.seeds[doubtful], return_index=True, return_inverse=True)
    seeded = np.full_like(labels, len(firsts))
    seeded[doubtful] = seeds
    fresh = np.full(len(firsts) + 1, -1, np.int32)
    born = last.models.updated(
        fresh, seeded, doubtful, cues.lab, textons, 0.0, params.appearance.noise
    )
    enriched = replace(
        last,
        models=last.models.joined(born, len(firsts)),
        motions=np.concatenate([last.motions, last.motions[labels[doubtful][firsts]]]),
    )
    offered = prior.with_labels(count + seeded, doubtful)
    return np.minimum(_cut(offered, enriched, cues, textons, params), count)


@stage("manage labels")
def _regroup(
    labels: Ints,
    examined: Mask,
    salient: Floats,
    cues: Cues,
    threshold: float | None,
    wanted: int,
    params: RegionSettings,
) -> Regrouped:
    return regroup(
        labels,
        np.append(examined, True),
        1 + _DETAIL * np.maximum(np.append(salient, _NEWBORN) - _FAINT, 0, dtype=np.float32),
        cues.seeds,
        cues.lab,
        cues.flow,
        cues.edges,
        threshold,
        wanted,
        params.tracking,
    )


def _textons(last: TrackerState | None, cues: Cues, params: RegionSettings) -> tuple[Floats, Bytes]:
    if cues.responses is None:
        return np.empty((0, 0), np.float32), cues.textons
    codebook = last.codebook if last else learn_codebook(cues.responses, params.appearance.textons)
    textons = nearest_textons(cues.responses, codebook).repeat(2, 0).repeat(2, 1)
    return codebook, textons[: cues.lab.shape[0], : cues.lab.shape[1]].copy()


def _memory(last: TrackerState, cues: Cues, params: RegionSettings) -> float:
    """How much of the colour history survives a frame: less while the light changes (IV-C)."""
    if last.flashed:
        return 0.0
    change = abs(float(cues.lab[::4, ::4, 0].mean() - last.lab[::4, ::4, 0].mean()))
    return float(
        np.exp(-(1 + params.appearance.light_response * change) / params.appearance.history)
    )
