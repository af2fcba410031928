"""The method that a set of parameters names."""

from collections.abc import Callable

from segcore.grouping.interface import BLOCK, AnyMethod
from segcore.grouping.layers.grouper import GraphLayers
from segcore.grouping.layers.paper.grouper import JointLayers
from segcore.grouping.regions.grouper import Regions
from segcore.params import Params


def method_for(
    params: Params,
    window: int | None = None,
    tick: Callable[[], None] = lambda: None,
    finest: int = 0,
) -> AnyMethod:
    """`window` is the most frames to decide at a time, in place of `merging.window`.

    A method that takes seconds over a window calls `tick` meanwhile, which may raise to cancel.
    `finest` is the number of regions that the frame would have if all were as small as those
    inside some object, which the supervoxels must allow for.
    """
    window = window or params.merging.window
    if params.method == "regions":
        return Regions(params, window // BLOCK, finest)
    blocks = min(window, params.layering.window) // BLOCK
    if params.layering.solver == "icm":
        return JointLayers(params, blocks)
    return GraphLayers(params, blocks, tick)
