"""Videos of any size and length for timing: a real clip, played forth and back."""

from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av

RATE = 24


def write_loop(source: Path, path: Path, size: tuple[int, int], frames: int) -> None:
    """Write ordinary 4:2:0 H.264.

    One round is encoded. Its packets are then repeated, which needs them in display order.
    """
    with av.open(str(source)) as video:
        forth = list(islice(video.decode(video=0), frames))
    one_round = (forth + forth[-2:0:-1])[:frames]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", RATE, {"crf": "20", "preset": "veryfast", "bf": "0"}
        )
        stream.width, stream.height = size
        packets = []
        for index, frame in enumerate(one_round):
            scaled = frame.reformat(*size, "yuv420p", interpolation="BICUBIC")
            scaled.pts, scaled.time_base = index, Fraction(1, RATE)
            scaled.pict_type = av.video.frame.PictureType.NONE
            packets += stream.encode(scaled)
        packets += stream.encode()
        for index, packet in enumerate(islice(cycle(packets), frames)):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.is_keyframe = stream, packet.is_keyframe
            copy.pts = copy.dts = index
            copy.duration, copy.time_base = 1, Fraction(1, RATE)
            container.mux(copy)
