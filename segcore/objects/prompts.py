"""What a user says about an object. Library, command line and HTTP share these JSON models."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from segcore.params.group import Group

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
MAX_MASK_TEXT = 32 << 20
"""Characters of base64 in one mask, and in all the masks of an object together."""

ObjectName = Annotated[str, Field(pattern=NAME_PATTERN, examples=["dancer"])]
"""Safe in a file name, a storage key and a URL."""

Tracker = Literal["graph", "sam2"]
TrackerChoice = Literal["auto", Tracker]

_MOST_ON_A_FRAME = 64

_Frame = Annotated[int, Field(ge=0, lt=1 << 31)]
_Place = Annotated[int, Field(ge=0, le=1 << 16)]
_Corner = Annotated[int, Field(ge=-(1 << 16), le=1 << 16)]
_Length = Annotated[int, Field(ge=1, le=1 << 16)]


class ClickPrompt(Group):
    """Says that a pixel, and the part round it, belongs to the object or does not."""

    frame: _Frame = 0
    x: _Place
    """In the result's pixels, from the left."""
    y: _Place
    add: bool = True
    """False removes the part."""


class BoxPrompt(Group):
    """A rectangle drawn closely round the object, in the result's pixels. It is clipped."""

    frame: _Frame = 0
    left: _Corner
    top: _Corner
    width: _Length
    height: _Length


class MaskPrompt(Group):
    """The object's pixels in one frame."""

    frame: _Frame = 0
    png: str = Field(min_length=1, max_length=MAX_MASK_TEXT, repr=False)
    """An image file in base64, with the frame's proportions."""
    rough: bool = False
    """True lets the tracker move the outline onto the picture's edges."""
    index: int | None = Field(None, ge=1, le=65_535)
    """In a mask that shows several objects, the index of this one. Otherwise all count."""

    @classmethod
    def from_file(cls, path: str | Path, frame: int = 0, rough: bool = False) -> Self:
        """Take the mask from an image file."""
        return cls(frame=frame, png=base64.b64encode(Path(path).read_bytes()).decode(), rough=rough)


_Prompt = TypeVar("_Prompt", bound=ClickPrompt | BoxPrompt | MaskPrompt)


class NewPrompts(Group):
    """Prompts to add to an object. They need not show it, if its earlier ones do."""

    clicks: tuple[ClickPrompt, ...] = Field((), max_length=10_000)
    boxes: tuple[BoxPrompt, ...] = Field((), max_length=1000)
    masks: tuple[MaskPrompt, ...] = Field((), max_length=1000)
    tracker: TrackerChoice = "auto"
    """`graph` needs no model. `sam2` is better and slower. `auto` takes `sam2` where it is
    installed, and for a correction, the tracker that made the object."""

    def after(self, earlier: "Prompts | None") -> "Prompts":
        """All of an object's prompts. A new mask or box replaces the earlier ones of its frame."""
        if earlier is None:
            return Prompts(**dict(self))
        redrawn = {mask.frame for mask in self.masks} | {box.frame for box in self.boxes}

        def joined(old: tuple[_Prompt, ...], new: tuple[_Prompt, ...]) -> tuple[_Prompt, ...]:
            return (*(one for one in old if one.frame not in redrawn), *new)

        return Prompts(
            clicks=joined(earlier.clicks, self.clicks),
            boxes=joined(earlier.boxes, self.boxes),
            masks=joined(earlier.masks, self.masks),
            tracker=self.tracker,
        )


class Prompts(NewPrompts):
    """All that is said about one object, on any frames.

    On one frame, masks and boxes add up, and clicks then correct them in their order.
    """

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.shown_frames:
            raise ValueError("an object needs a mask, a box or a click that adds to it")
        outlined = Counter(one.frame for kind in (self.masks, self.boxes) for one in kind)
        if max(outlined.values(), default=0) > _MOST_ON_A_FRAME:
            raise ValueError(f"a frame may have {_MOST_ON_A_FRAME} masks and boxes for one object")
        if sum(len(mask.png) for mask in self.masks) > MAX_MASK_TEXT:
            raise ValueError(f"an object's masks may hold {MAX_MASK_TEXT >> 20} MiB of base64")
        return self

    @property
    def shown_frames(self) -> list[int]:
        """The frames in which a prompt shows some of the object, in order."""
        added = (click for click in self.clicks if click.add)
        return sorted({each.frame for kind in (self.masks, self.boxes, added) for each in kind})

    @property
    def frames(self) -> list[int]:
        """The frames that have a prompt, in order."""
        return sorted({*self.shown_frames, *(click.frame for click in self.clicks)})

    def by_frame(self) -> dict[int, "FramePrompts"]:
        """The prompts of each frame that has any, in order of frames."""
        found: dict[int, tuple[list[Any], ...]] = {frame: ([], [], []) for frame in self.frames}
        kinds: list[Sequence[Any]] = [self.masks, self.boxes, self.clicks]
        for place, kind in enumerate(kinds):
            for prompt in kind:
                found[prompt.frame][place].append(prompt)
        return {frame: FramePrompts(*map(tuple, own)) for frame, own in found.items()}


class FramePrompts(NamedTuple):
    """What is said about an object on one frame."""

    masks: tuple[MaskPrompt, ...] = ()
    boxes: tuple[BoxPrompt, ...] = ()
    clicks: tuple[ClickPrompt, ...] = ()

    @property
    def outlines(self) -> bool:
        """Whether a mask or a box shows the whole object."""
        return bool(self.masks or self.boxes)

    @property
    def shows(self) -> bool:
        """Whether a prompt shows some of the object."""
        return self.outlines or any(click.add for click in self.clicks)

    @property
    def exact(self) -> bool:
        """Whether a mask settles every pixel."""
        return any(not mask.rough for mask in self.masks)

    def extends(self, earlier: "FramePrompts") -> bool:
        """Whether these are the earlier prompts, and perhaps further clicks."""
        clicks = self.clicks[: len(earlier.clicks)]
        return (self.masks, self.boxes, clicks) == earlier
