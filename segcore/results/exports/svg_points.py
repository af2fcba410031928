"""Runs of points as SVG text. A frame has too many numbers to format them one by one in Python."""

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel

_LONGEST_POINT = 26


def points_text(points: Floats, runs: Longs, marks: Bytes, in_tenths: bool = False) -> str:
    """Write (N, 2) points as "x,y x,y", to a tenth of a pixel, or as whole tenths.

    Each of the (K, 2) runs has the place of its first point, and its length, which is negative to
    go backwards. Its mark, an ASCII code, follows it. A run of no points is left out.
    """
    text = np.empty(_LONGEST_POINT * np.abs(runs[:, 1]).sum(), np.uint8)
    length = _write(np.rint(10 * points).astype(np.int32), runs, marks, not in_tenths, text)
    return text[:length].tobytes().decode()


@kernel
def _write(tenths: Ints, runs: Longs, marks: Bytes, decimal: bool, text: Bytes) -> int:
    at = 0
    for run in range(len(runs)):
        first, length = runs[run, 0], runs[run, 1]
        for point in range(first, first + length, 1 if length > 0 else -1):
            for axis in range(2):
                number = int(tenths[point, axis])
                text[at] = ord("-")
                at += number < 0
                whole, tenth = divmod(abs(number), 10)
                at = _digits(whole if decimal else abs(number), text, at)
                text[at], text[at + 1] = ord("."), ord("0") + tenth
                at += 2 * (decimal and tenth > 0)
                text[at] = ord(" ") if axis else ord(",")
                at += 1
        if length:
            text[at - 1] = marks[run]
    return at


@kernel
def _digits(number: int, text: Bytes, at: int) -> int:
    end, limit = at + 1, 10
    while number >= limit:
        end, limit = end + 1, 10 * limit
    for place in range(end - 1, at - 1, -1):
        text[place] = ord("0") + number % 10
        number //= 10
    return end
