"""Compile or load the kernels of the styles ahead of the first frame."""

import numpy as np

from segcore.formats.frame_regions import FrameRegions
from segcore.results.styles.coordinates import Coordinates
from segcore.results.styles.following import step_back
from segcore.results.styles.maps import at_full_size, model_errors
from segcore.results.styles.options import Drawing
from segcore.results.styles.painter import Painter
from segcore.results.styles.painterly import Planner
from segcore.results.styles.sketch import Sketcher
from segcore.results.styles.small_frame import SmallFrame
from segcore.results.styles.studies import Study


def warm_up() -> None:
    """Draw and follow one small picture."""
    labels = np.arange(1, 5, dtype=np.int32).reshape(2, 2).repeat(16, 0).repeat(16, 1)
    rgb = np.dstack([labels * 60] * 3).astype(np.uint8)
    regions = FrameRegions(labels)
    means = regions.mean_colours(rgb).astype(np.uint8)
    sketcher, planner = Sketcher(), Planner()
    cartoon, painterly = Painter("cartoon", Drawing(lines=0.1)), Painter("painterly", Drawing())
    for index in range(2):  # The second is steadied by the first.
        sketch = sketcher.sketch(index, regions.index, means, rgb)
        cartoon.paint(Study(index, regions, rgb, means, sketch=sketch))
        painterly.paint(Study(index, regions, rgb, means, layout=planner.lay_out(index, rgb)))

    frame = SmallFrame(rgb, labels)
    planes = Coordinates.fresh(0, frame).advanced(4, step_back(frame, frame), 2.0).planes()
    at_full_size(planes, labels, labels.repeat(2, 0))
    model_errors(np.zeros((1, 3, 2)), np.zeros((1, 2), np.int32), rgb, rgb)
