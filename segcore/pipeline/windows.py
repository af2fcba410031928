"""Dividing shots into the windows that are grouped, one after another."""

from dataclasses import dataclass

from segcore.grouping.interface import look_ahead
from segcore.pipeline.steps import Step


@dataclass(frozen=True)
class WindowSpan:
    """Frame numbers, each of which starts a block or ends the shot."""

    before: int
    """Of the last block that the window before it decided; `first` if it begins a shot."""
    first: int
    end: int
    """Of the frames that it decides."""
    horizon: int
    """The end of its look-ahead."""

    @property
    def continues(self) -> bool:
        return self.before < self.first

    def step(self, index: int) -> Step:
        needs = [f"group-{index - 1}"] if self.continues else []
        return Step(
            kind="group", index=index, phase="track", needs=needs, urgent=True, arguments=vars(self)
        )


def next_windows(before: int, blocks: list[int], end: int | None, size: int) -> list[WindowSpan]:
    """Windows of `size` blocks, for as many of a shot's undecided `blocks` as can be decided.

    `before` is as in `WindowSpan`, and `end` is the shot's, once it is known. The last window takes
    its own look-ahead, so a shot of up to one and a half windows is grouped whole.
    """
    windows, reach, place = [], size + look_ahead(size), 0
    while place + reach < len(blocks):
        windows.append(
            WindowSpan(before, blocks[place], blocks[place + size], blocks[place + reach])
        )
        before, place = blocks[place + size - 1], place + size
    return windows if end is None else [*windows, WindowSpan(before, blocks[place], end, end)]
