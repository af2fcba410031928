"""What a decoder attaches to a frame."""

from fractions import Fraction

import av.filter
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer


def side_data(frame: VideoFrame, kind: str) -> bytes | None:
    """The content of one kind, as PyAV names them.

    Listing side data makes PyAV free the name of a PNG's colour profile, which FFmpeg then frees
    again. So the list is that of a copy without the profile. The copy shares the pixels.
    """
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    strip = graph.add("sidedata", mode="delete", type="ICC_PROFILE")
    graph.link_nodes(source, strip, graph.add("buffersink")).configure()
    graph.vpush(frame)
    # `frame.side_data` would tie the copy into a reference cycle and so delay its release.
    found = SideDataContainer(graph.vpull()).get(kind)  # type: ignore[call-arg]
    return None if found is None else bytes(found)
