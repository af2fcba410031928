"""Regions as flat colour with smooth edges, and the outlines between them."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.results.styles.borders import Borders, trace_borders
from segcore.results.styles.ink import fill_to_curves
from segcore.results.styles.palettes import to_lab
from segcore.results.styles.rasters import sampled, scale_of, size_of

_SLACK = 1.4


@dataclass(frozen=True)
class Fills:
    """One frame's regions, with their borders ironed out."""

    index: Ints
    """(H, W) places in a palette."""
    cracks: Borders
    """The borders as they run between the pixels."""
    borders: Borders

    @classmethod
    def of(cls, index: Ints) -> "Fills":
        scale, cracks = scale_of(size_of(index)), trace_borders(index)
        return cls(index, cracks, cracks.smoothed(4.5 * scale, _SLACK * scale))

    def picture(self, palette: Bytes) -> Bytes:
        """(H, W, 3) from (N, 3) colours, anti-aliased."""
        band = 1.5 * _SLACK * scale_of(size_of(self.index)) + 0.7
        return fill_to_curves(self.index, palette, self.borders, band)

    def contrast(self, palette: Bytes, rgb: Bytes) -> Floats:
        """How strong an edge each point of the borders lies on, roughly in CIELAB units.

        The contrast between the two fills is steady over time and the same all along a border. The
        step in the source says where that border is a real contour, and not a band in soft shading.
        """
        borders, scale, lab = self.borders, scale_of(size_of(rgb)), to_lab(palette)
        between = np.linalg.norm(lab[borders.sides[:, 0]] - lab[borders.sides[:, 1]], axis=1)
        across = borders.normals() * np.float32(3 * scale)
        left, right = np.split(
            sampled(rgb, np.vstack([borders.points + across, borders.points - across])), 2
        )
        # Averaged with its sign, texture and noise cancel along the border and a true step remains.
        step = borders.averages(left.astype(np.float32) - right, 9 * scale)
        size = np.sqrt(np.einsum("ij,ij->i", step, step) / 3) / 2.55
        return np.asarray(np.sqrt(borders.per_point(between) * size) * borders.inner(), np.float32)
