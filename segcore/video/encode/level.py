"""H.264 levels. x264 picks one by size and frame rate alone, since it cannot know the bit rate."""

import numpy as np

from segcore._util.arrays import Doubles

# From table A-1 of the standard: level_idc, macroblocks a second, and kbit/s in the Main profile.
_LEVELS = (
    (10, 1_485, 64),
    (11, 3_000, 192),
    (12, 6_000, 384),
    (13, 11_880, 768),
    (20, 11_880, 2_000),
    (21, 19_800, 4_000),
    (22, 20_250, 4_000),
    (30, 40_500, 10_000),
    (31, 108_000, 14_000),
    (32, 216_000, 20_000),
    (40, 245_760, 20_000),
    (41, 245_760, 50_000),
    (42, 522_240, 50_000),
    (50, 589_824, 135_000),
    (51, 983_040, 240_000),
    (52, 2_073_600, 240_000),
    (60, 4_177_920, 240_000),
    (61, 8_355_840, 480_000),
    (62, 16_711_680, 800_000),
)


def with_level(record: bytes, times: Doubles, sizes: Doubles, macroblocks: int) -> bytes:
    """An `avcC` record whose level the busiest second of the video meets.

    `sizes` are the frames' bytes, and `times` their starts and then the end of the last.
    """
    window = min(1.0, float(times[-1] - times[0]))
    stops = np.searchsorted(times[:-1], times[:-1] + window - 1e-6)
    totals = np.concatenate([[0], np.cumsum(sizes)])
    kilobits = (totals[stops] - totals[:-1]).max() / 125 / window
    blocks = (stops - np.arange(len(stops))).max() * macroblocks / window
    fitting = (level for level, most, rate in _LEVELS if blocks <= most and kilobits <= rate)
    level = bytes([next((level for level in fitting if level >= record[3]), _LEVELS[-1][0])])
    # It stands in the record itself, and in the sequence parameter set that follows.
    return record[:3] + level + record[4:11] + level + record[12:]
