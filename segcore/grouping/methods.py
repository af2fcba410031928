"""The method that a set of parameters names."""

from segcore.grouping.interface import BLOCK, AnyMethod
from segcore.grouping.layers.grouper import GraphLayers
from segcore.grouping.layers.paper.grouper import JointLayers
from segcore.grouping.regions.grouper import Regions
from segcore.params import Params


def method_for(params: Params, window: int | None = None) -> AnyMethod:
    """`window` is the most frames to decide at a time, in place of `merging.window`."""
    window = window or params.merging.window
    if params.method == "regions":
        return Regions(params, window // BLOCK)
    solver = JointLayers if params.layering.solver == "icm" else GraphLayers
    return solver(params, min(window, params.layering.window) // BLOCK)
