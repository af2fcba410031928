"""From a stream's packets to its timeline: which frames a player shows, when, and what was lost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Doubles, Longs, Mask
from segcore.video.decode.packets import BROADCAST, REORDER
from segcore.video.decode.timeline import ENTRY, LOST, repaired

_REORDERING = {"h264", "hevc", "mpeg2video", "mpeg1video", "mpeg4", "vc1", "wmv3", "vvc"}
# Besides these, only codecs of key frames alone are sure to give one frame for each packet.
_ONE_FRAME_EACH = {
    *("h264", "hevc", "mpeg2video", "mpeg1video", "mpeg4", "vp8", "vp9", "av1", "ffv1", "gif"),
    *("apng", "png", "msmpeg4v2", "msmpeg4v3", "wmv1", "wmv2", "flv1", "h263"),
}
_EMPTY_BYTES = 16  # An MPEG-4 packet as small as this may say only that nothing changed.
_NEARBY = 8  # Packets by which a loss may lie from the gap that it leaves in the times.


@dataclass(frozen=True)
class Traits:
    """What the file's headers and first frames say of how its packets relate to frames."""

    container: str
    codec: str
    unit: float
    """Seconds in a step of the timestamps."""
    period: float
    """A frame's nominal length."""
    intra_only: bool
    interlaced: bool
    reorders: int
    """The frames that the decoder holds back, to give them in another order than they came."""
    stuck: bool
    """The timestamps are all the same, as from a writer that never set them."""
    shuffled: bool
    """The timestamps rise from packet to packet, although the frames are reordered. AVI and WMV
    store no display times, nor does a file that was copied from them or from a raw stream."""
    cumulative: bool
    """A palette, or an animation's canvas, comes from packets that a seek would pass over."""
    first_packet: int
    """The number of the packet whose frame is shown first."""


def order_is_known(headers: NDArray[Any], traits: Traits) -> bool:
    """Whether the packets tell for certain which frames decoding gives, and in what order."""
    if traits.intra_only:
        return not (traits.interlaced and traits.codec == "mjpeg")
    if traits.codec not in _ONE_FRAME_EACH or (traits.codec == "h264" and traits.interlaced):
        return False  # A packet may be a field.
    if traits.codec == "mpeg4" and headers["size"].min() <= _EMPTY_BYTES:
        return False
    if traits.codec not in _REORDERING or not traits.reorders:
        return True
    pts = headers["pts"]
    distinct = np.diff(pts[_by_display_time(headers)]).all()
    return not (traits.shuffled or traits.stuck or np.isnan(pts).any()) and bool(distinct)


def stated_order(headers: NDArray[Any], traits: Traits) -> Longs:
    """The numbers of the packets that show a frame, in display order by their timestamps."""
    timed = not (traits.shuffled or traits.stuck or np.isnan(headers["pts"]).any())
    reordered = timed and traits.codec in _REORDERING and traits.container != "avi"
    order = _by_display_time(headers) if reordered else np.arange(len(headers))
    # Frames that lead an open GOP at the start refer to some that are not in the file.
    if reordered or not traits.reorders:
        order = order[np.argmax(order == traits.first_packet) :]
    return np.asarray(order[headers["hidden"][order] == 0])


def with_failed(shown: Sequence[int], failed: set[int], headers: NDArray[Any]) -> Longs:
    """The packets that gave frames, in their order, and among them those that damage silenced."""
    order = np.array(shown, np.int64)
    broken = headers["blank"] > 0
    broken[[number for number in failed if 0 <= number < len(headers)]] = True
    numbers = np.arange(len(headers))
    last_key = np.maximum.accumulate(np.where(headers["key"] > 0, numbers, 0))
    # What refers to a broken frame may be dropped too, up to the next key frame.
    affected = np.maximum.accumulate(np.where(broken, numbers, -1)) >= last_key
    affected[order] = False
    # Where some empty packets give a frame, they stand for B-frames that are packed with another.
    empty = headers["size"] <= _EMPTY_BYTES
    lost = np.flatnonzero(affected & (headers["hidden"] == 0) & (~empty | empty[order].any()))
    lost = lost[lost < order.max(initial=0)]
    pts = headers["pts"]
    timed = len(order) > 1 and not np.isnan(pts[[*order, *lost]]).any()
    if timed and (len(lost) or failed) and (np.diff(pts[order]) > 0).mean() > 0.9:
        by_time = _by_display_time(headers)  # Damage can upset the decoder's order too.
        return by_time[np.isin(by_time, [*order, *lost])]
    return np.insert(order, np.searchsorted(np.sort(order), lost), lost)


def frame_times(headers: NDArray[Any], order: Longs, traits: Traits) -> Doubles:
    """Seconds at which the frames of these packets start, and then when the last ends."""
    stamps, lengths = headers["pts"][order], headers["duration"][order] * traits.unit
    if traits.stuck:
        stamps = np.full(len(order), np.nan)
    elif traits.shuffled or traits.container == "avi":
        stamps = np.where(np.isnan(headers["dts"]), headers["pts"], headers["dts"])
        if traits.container != "avi":
            stamps = np.where(np.isnan(headers["pts"]), stamps, headers["pts"])
        # A frame has the time of the packet that brings it out of the decoder; the last have none.
        late = min(traits.reorders, len(order))
        stamps = np.append(stamps[np.sort(order)][late:], np.full(late, np.nan))
    # AVI's unit can be half a frame, and a stuck clock's means nothing.
    nominal = ~(lengths > 0) | traits.stuck | (traits.container == "avi")
    lengths = np.where(nominal, traits.period, lengths)
    return repaired(stamps * traits.unit, lengths, traits.container in BROADCAST)


def with_lost(
    headers: NDArray[Any], order: Longs, times: Doubles, traits: Traits
) -> tuple[Longs, Doubles, list[str]]:
    """Put back the frames that went missing with part of the file, where the rate is constant.

    Also gives warnings for the losses in a variable rate, whose frames cannot be counted.
    """
    steps = np.diff(times[:-1])
    if not len(steps):
        return order, times, []
    usual = float(np.median(steps))
    even = np.abs(steps - usual) < 0.0011
    gaps = np.flatnonzero(steps > 1.5 * usual)
    gaps = gaps[_near_a_loss(headers, traits)[order[gaps + 1]]]
    if even.mean() < 0.8:
        if traits.container in BROADCAST | {"ogg", "asf"}:  # Their padding looks like a loss.
            gaps = gaps[:0]
        notes = [
            f"Frames may be missing after {times[gap]:.2f} s: the file is damaged there."
            for gap in gaps
        ]
        return order, times, notes
    counts = np.ones(len(order), np.int64)
    counts[gaps] = np.minimum(np.rint(steps[gaps] / steps[even].mean()), 100_000)
    # A recording that was stopped lacks the last B-frames, and no player waits for them.
    counts[-3:] = 1 if traits.reorders else counts[-3:]
    places = np.cumsum([0, *counts])
    filled = np.full(places[-1], LOST)
    filled[places[:-1]] = order
    return filled, np.interp(np.arange(places[-1] + 1), places, times), []


def entries(headers: NDArray[Any], order: Longs, traits: Traits) -> NDArray[Any]:
    """The key frames that can be found again by seeking."""
    usable = (headers["key"] > 0) & (headers["pos"] >= 0) & (headers["blank"] == 0)
    if traits.container != "mov":  # Other demuxers announce new codec settings only in passing.
        usable &= np.cumsum(headers["reconfigures"] * (np.arange(len(headers)) > 0)) == 0
    frames = np.flatnonzero((order > 0) & usable[order] & (not traits.cumulative))
    keys = headers[order[frames]]
    table = np.zeros(len(frames), ENTRY)
    table["frame"], table["packet"] = frames, order[frames]
    table["pos"], table["size"] = keys["pos"], keys["size"]
    table["stamp"] = np.nan_to_num(np.where(np.isnan(keys["pts"]), keys["dts"], keys["pts"]))
    return table


def _by_display_time(headers: NDArray[Any]) -> Longs:
    """A key frame is shown after all that precede it, even where the clock starts again."""
    # A packet without a time, the second field of a frame, sorts last among its key frame's.
    return np.lexsort((headers["pts"], np.cumsum(headers["key"] > 0)))


def _near_a_loss(headers: NDArray[Any], traits: Traits) -> Mask:
    """For each packet, whether the demuxer passed over bytes, or missed some, close to it."""
    framing: Any = 128
    if traits.container == "mpegts":  # A packet comes out of the demuxer only once the next begins.
        framing = 1024 + np.convolve(headers["size"], np.ones(3))[1:-1]
    lost = (headers["skipped"] > framing) | (headers["corrupt"] > 0)
    if traits.container in ("mov", "avi"):  # Their index lists every frame, lost or not.
        lost[:] = False
    elif traits.container == "mpeg":  # Its packets' offsets are too rough to tell.
        lost[:] = True
    reach = REORDER if traits.container == "ogg" else _NEARBY
    return np.asarray(np.convolve(lost, np.ones(2 * reach + 1))[reach:-reach] > 0)
