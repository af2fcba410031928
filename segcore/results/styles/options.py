"""How a render or a single frame is drawn. These models are pure JSON, and light to import."""

import base64
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from segcore.params.group import Group

Style = Literal["mean", "keyframe", "ids", "outlines", "cartoon", "painterly", "paint", "source"]
View = Literal[
    "labels",
    "matte",
    "cutout",
    "lines",
    "source",
    "mean",
    "keyframe",
    "ids",
    "outlines",
    "cartoon",
    "painterly",
]

RegionId = Annotated[int, Field(ge=1, lt=1 << 24)]
FrameIndex = Annotated[int, Field(ge=0, lt=1 << 31)]
Level = Annotated[int, Field(ge=1, le=100_000)]
Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$", examples=["#ff8800"])]
ImageFile = Annotated[str, Field(min_length=1, max_length=32 << 20)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], Field(max_length=255)]


def image_text(path: str | Path) -> str:
    """An image file in the form that the options take: base64."""
    return base64.b64encode(Path(path).read_bytes()).decode()


class Ink(Group):
    """How lines are drawn."""

    lines: float = Field(0.5, ge=0, le=1)
    """How much of the detail inside regions is inked: eyes, mouths, fingers, lettering. 0 leaves
    only the outlines; higher values add fainter features."""
    line_width: float = Field(1.0, ge=0.25, le=8)
    """A factor on the lines' width, which follows the frame size."""
    line_colour: Colour | None = None
    """In place of the style's own."""


class Drawing(Ink):
    """The controls of the styles, and what is done with objects."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    shading: float = Field(0.5, ge=0, le=1)
    """For `cartoon`: how much shadow and highlight lies over the flat fills. 0 is none."""
    brush_size: float = Field(1.0, ge=0.5, le=4)
    """For `painterly`: a factor on the strokes' size, which follows the frame size."""
    colours: dict[RegionId, Colour] = Field({}, max_length=100_000)
    """Colours for chosen regions, by their ids at the exported level."""
    key_frame: FrameIndex | None = None
    """For `keyframe`: the key frame of the shot that holds it. Otherwise a shot's first frame."""
    only: Names = ()
    """Draw the style on these objects alone, and show the source elsewhere."""
    except_: Names = Field((), alias="except")
    """Show the source on these objects, and draw the style elsewhere."""
    recolour: dict[Name, Colour] = Field({}, max_length=255)
    """A new colour for each of these objects, which keep their folds and shading."""
    background: Colour | Literal["blur"] | None = None
    """Replace all but the `foreground` by a colour, or by a blur of itself."""
    background_image: ImageFile | None = Field(None, repr=False)
    """Or by this image file, in base64. It is scaled and cropped to fill the frame."""
    foreground: Names = ()
    """The objects that stay in front of a new background. All of the result's, if not given."""

    @model_validator(mode="after")
    def _check_objects(self) -> Self:
        if self.only and self.except_:
            raise ValueError("give `only` or `except`, not both")
        if self.background and self.background_image:
            raise ValueError("give `background` or `background_image`, not both")
        if self.foreground and not self.replaces_background:
            raise ValueError("`foreground` needs a `background` or a `background_image`")
        return self

    @property
    def replaces_background(self) -> bool:
        return bool(self.background or self.background_image)

    @property
    def uses_objects(self) -> bool:
        return bool(self.only or self.except_ or self.recolour or self.replaces_background)


class PaintedFrame(Group):
    """Paint over one frame."""

    frame: FrameIndex = 0
    png: ImageFile = Field(repr=False)
    """An image file in base64, with the frame's proportions, transparent where it has no paint."""

    @classmethod
    def from_file(cls, path: str | Path, frame: int = 0) -> Self:
        """Take the paint from an image file."""
        return cls(frame=frame, png=image_text(path))


class Look(Drawing):
    """How a render is drawn."""

    style: Style = "mean"
    """`mean`: each region's colour, steady but following the light. `keyframe`: its colour in the
    key frame. `ids`: distinct colours. `outlines`: lines over the source. `cartoon`: flat fills,
    shading and ink. `painterly`: brush strokes. `paint`: the source with `paint` stuck to it.
    `source`: the source, for `recolour` and `background` alone."""
    paint: tuple[PaintedFrame, ...] = Field((), max_length=64)
    """For `paint`: it sticks to what it covers through its shot, and blends into the next."""

    @model_validator(mode="after")
    def _check_paint(self) -> Self:
        if (self.style == "paint") != bool(self.paint):
            raise ValueError("the style `paint` and painted frames in `paint` go together")
        if len({painted.frame for painted in self.paint}) < len(self.paint):
            raise ValueError("`paint` has two images for one frame")
        return self


class StillOptions(Drawing):
    """What a single frame shows."""

    view: View = "labels"
    """`labels` (id = R + 256 G + 65536 B), the `matte` or `cutout` of objects, the `lines` alone,
    or a style. `paint` is previewed from its export."""
    regions: Level | None = None
    """A coarser level of the hierarchy."""
    format: Literal["png", "jpeg"] = "png"
    object: Names = ()
    """For `matte` and `cutout`: the objects to show. All of the result's, if not given."""
    edge: Literal["soft", "hard"] | None = None
    """For `matte` and `cutout`, as are `feather` and `invert`. As in the export, a matte is hard
    by default, and a cut-out is soft unless it has a `feather`."""
    feather: float = Field(0, ge=0, le=200)
    """Width in pixels of a blur of the hard edge."""
    invert: bool = False
    """Keep everything but the objects."""
