"""The method that a set of parameters names."""

from segcore.grouping.interface import AnyMethod
from segcore.grouping.layers.grouper import GraphLayers
from segcore.grouping.layers.paper.grouper import JointLayers
from segcore.grouping.regions.grouper import Regions
from segcore.params import Params


def method_for(params: Params, window: int) -> AnyMethod:
    """Its assignments wait for at most 1.5 × `window` frames."""
    if params.method == "regions":
        return Regions(params, window)
    solver = JointLayers if params.layering.solver == "icm" else GraphLayers
    return solver(params, min(window, params.layering.window))
