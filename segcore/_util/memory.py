"""Keeping the allocator out of the way of work on frames."""

import numpy as np


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps freed memory for reuse.

    Otherwise each frame's arrays are mapped anew, and the page faults take up to a fifth of a run.
    """
    np.empty(30_000_000, np.uint8)
