"""What can be measured on a frame without knowing its labels, and so ahead of the tracker."""

from dataclasses import dataclass

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.timing import stage
from segcore.cues.coherence import motion_coherence
from segcore.cues.flow import dense_flow
from segcore.cues.light import is_black, is_sudden, light_change, tones, with_tones
from segcore.cues.superpixels import slic
from segcore.cues.textons import gradient_textons
from segcore.params.regions import Bandwidths, RegionSettings
from segcore.supervoxels.energy import pairwise_weights

_TO_LAB_UNITS = np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]], np.float32)


@dataclass(frozen=True)
class Cues:
    rgb: Bytes
    """(H, W, 3) at the working size, like every array here."""
    lab: Floats
    following: Floats | None
    """The next frame in Lab; None at the end of a shot."""
    flow: Floats
    """(H, W, 2) to the next frame; zero at the end of a shot."""
    coherence: Floats
    light: float
    """The factor by which the next frame is brighter."""
    flashed: Floats | None
    """If the light jumps on the way to the next frame, this one in Lab under that light."""
    black: bool
    edges: Floats
    """(H, W) length of the colour gradient, at a scale that ignores texture."""
    weights: Floats
    """The pairwise term."""
    textons: Bytes
    responses: Floats | None
    """The paper's 40 filters at every second row and column, if their textons are wanted."""
    seeds: Ints
    """The over-segmentation that new labels are made from."""
    maps: list[Ints]
    """The superpixel maps of the consistency term."""


def to_lab(rgb: Bytes) -> Floats:
    """Convert (H, W, 3) sRGB to CIELab, with L from 0 to 100."""
    packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
    return np.asarray(cv2.transform(packed, _TO_LAB_UNITS), np.float32)


def measure_cues(rgb: Bytes, following: Bytes | None, labels: int, params: RegionSettings) -> Cues:
    """Measure an RGB frame, given the next one of its shot and the number of supervoxels."""
    with stage("flow"):
        flow, light, flashed = np.zeros((*rgb.shape[:2], 2), np.float32), 1.0, None
        relit = rgb
        if following is not None and params.appearance.follow_light:
            now, then = tones(rgb), tones(following)
            light = light_change(now, then)
            if is_sudden(now, then) and not is_black(rgb) and not is_black(following):
                relit = with_tones(rgb, now, then)
                flashed = to_lab(relit)
                # There and back, the next frame loses the detail that this one's light burnt out.
                following = with_tones(with_tones(following, then, now), now, then)
            elif light != 1:
                relit = np.asarray(cv2.convertScaleAbs(rgb, alpha=light), np.uint8)
        if following is not None:
            flow = dense_flow(relit, following, params.flow)
        coherence = motion_coherence(flow, params.diffusion.angles)
    with stage("features"):
        lab, next_lab = to_lab(rgb), None if following is None else to_lab(following)
        weights = pairwise_weights(lab, params.energy.pairwise, params.energy.diagonals)
        edges, textons, responses = _edges(lab), gradient_textons(lab), None
        if params.appearance.filters == "bank":
            from segcore.cues.filter_bank import filter_responses

            responses = filter_responses(lab)[::2, ::2].copy()
    with stage("superpixels"):
        seeds, maps = _over_segment(rgb, lab, labels, params)
    return Cues(
        rgb,
        lab,
        next_lab,
        flow,
        coherence,
        light,
        flashed,
        is_black(rgb),
        edges,
        weights,
        textons,
        responses,
        seeds,
        maps,
    )


def _edges(lab: Floats) -> Floats:
    half = cv2.pyrDown(lab)
    wide = cv2.GaussianBlur(half, (0, 0), max(np.sqrt(lab.size / 3) / 160 - 0.1, 0.1))
    dx, dy = (cv2.Sobel(wide, -1, *order, scale=3 / 8) for order in ((1, 0), (0, 1)))
    length = np.sqrt(cv2.transform(dx * dx + dy * dy, np.array([[1, 4, 4]], np.float32)))
    return np.asarray(cv2.resize(length, lab.shape[1::-1]), np.float32)


def _over_segment(
    rgb: Bytes, lab: Floats, labels: int, params: RegionSettings
) -> tuple[Ints, list[Ints]]:
    pixels, wanted = lab.shape[0] * lab.shape[1], params.superpixels
    seeds = slic(lab, max(np.sqrt(pixels / labels) / 2.5, 2), 1)
    maps = [seeds] if wanted.fine else []
    maps += [slic(lab, max(np.sqrt(pixels / count), 2), 10) for count in wanted.counts]
    if wanted.mean_shift or params.tracking.first_frame == "mean_shift":
        from segcore.cues.mean_shift import mean_shift_regions

        kernels = wanted.mean_shift or [Bandwidths()]
        shifted = [mean_shift_regions(rgb, one.spatial, one.colour, 20) for one in kernels]
        maps += shifted[: len(wanted.mean_shift)]
        if params.tracking.first_frame == "mean_shift":
            seeds = shifted[0]
    return seeds, maps
