"""The reduced size at which frames are worked on."""

Size = tuple[int, int]
"""Width and height."""


def working_size(size: Size, pixels: int) -> Size:
    """Shrink a size to at most about `pixels`, keeping its shape."""
    scale = min((pixels / (size[0] * size[1])) ** 0.5, 1)
    if 0.49 < scale < 0.52:  # Halving is the cheapest to do and to undo.
        scale = 0.5
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
