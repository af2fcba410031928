"""What can be exported. Library, command line and HTTP share these models; they are pure JSON."""

import base64
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, TypeAdapter, model_validator

from segcore.params.group import Group

Style = Literal["mean", "keyframe", "ids", "outlines", "cartoon"]
View = Literal["labels", "source", Style]
MatteForm = Literal["grey", "mp4", "png", "prores", "webm"]

RegionId = Annotated[int, Field(ge=1, lt=1 << 24)]
FrameIndex = Annotated[int, Field(ge=0, lt=1 << 31)]
Level = Annotated[int, Field(ge=1, le=100_000)]
Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$", examples=["#ff8800"])]


class OutputFile(NamedTuple):
    """The usual name of an export, and its media type."""

    name: str
    media_type: str


MATTE_FILES: dict[MatteForm, OutputFile] = {
    "grey": OutputFile("matte.mkv", "video/x-matroska"),
    "mp4": OutputFile("matte.mp4", "video/mp4"),
    "png": OutputFile("matte.zip", "application/zip"),
    "prores": OutputFile("cutout.mov", "video/quicktime"),
    "webm": OutputFile("cutout.webm", "video/webm"),
}


class Look(Group):
    """How regions are drawn."""

    style: Style = "mean"
    """`mean`: each region's colour, steady but following the light. `keyframe`: its colour in the
    key frame. `ids`: distinct colours. `outlines`: lines over the source. `cartoon`: flat fills
    and ink lines."""
    colours: dict[RegionId, Colour] = Field({}, max_length=100_000)
    """Colours for chosen regions, by their ids at the exported level."""
    key_frame: FrameIndex | None = None
    """For `keyframe`: the key frame of the shot that holds it. Otherwise a shot's first frame."""
    line_width: float = Field(1.0, ge=0.25, le=8)
    """For `outlines` and `cartoon`: a factor on the lines' width, which follows the frame size."""
    line_colour: Colour | None = None
    """For `outlines` and `cartoon`, in place of the style's own."""


class Click(Group):
    """Adds or removes the region under a pixel."""

    frame: FrameIndex = 0
    x: int = Field(ge=0, le=1 << 16)
    """In the result's pixels, from the left."""
    y: int = Field(ge=0, le=1 << 16)
    add: bool = True
    """False removes the region."""


class RoughMask(Group):
    """Chooses the regions that it mostly covers in one frame."""

    frame: FrameIndex = 0
    png: str = Field(min_length=1, max_length=32 << 20, repr=False)
    """A PNG file in base64, with the frame's proportions: the thing is opaque, or not black."""

    @classmethod
    def from_file(cls, path: str | Path, frame: int = 0) -> Self:
        """Take the mask from an image file."""
        return cls(frame=frame, png=base64.b64encode(Path(path).read_bytes()).decode())


class Export(Group):
    """What every export has: a level of the hierarchy and a range of frames."""

    regions: Level | None = None
    """Mean number of regions in a frame: the stored level if not given, or if that has fewer."""
    first_frame: FrameIndex = 0
    last_frame: FrameIndex | None = None
    """Inclusive; the result's last frame if not given."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.last_frame is not None and self.last_frame < self.first_frame:
            raise ValueError(
                f"last_frame ({self.last_frame}) is before first_frame ({self.first_frame})"
            )
        return self

    @property
    def output(self) -> OutputFile:
        raise NotImplementedError

    @property
    def file_name(self) -> str:
        return self.output.name

    @property
    def media_type(self) -> str:
        return self.output.media_type


class RenderExport(Look, Export):
    """H.264 video of the regions in a style, with the source's sound."""

    kind: Literal["render"] = "render"
    audio: bool = True
    """False leaves the sound out."""

    @property
    def output(self) -> OutputFile:
        return OutputFile(f"{self.style}.mp4", "video/mp4")


class MatteExport(Export):
    """One thing through its shot, chosen by any mixture of ids, masks and clicks."""

    kind: Literal["matte"] = "matte"
    ids: tuple[RegionId, ...] = Field((), max_length=100_000)
    """Regions at the exported level."""
    masks: tuple[RoughMask, ...] = Field((), max_length=64)
    clicks: tuple[Click, ...] = Field((), max_length=10_000)
    """They overrule ids and masks, and later ones overrule earlier ones."""
    follow: bool = True
    """Add the regions that join the thing in other frames. False keeps just the chosen ones."""
    form: MatteForm = "grey"
    """The matte as lossless `grey` video, as `mp4` for browsers or as a zip of `png` files; or the
    source cut out by it, as `prores` 4444 or `webm` with alpha."""
    feather: float = Field(0, ge=0, le=200)
    """Width of the soft edge in pixels."""
    invert: bool = False
    """Keep everything but the thing."""
    audio: bool = True
    """False leaves the sound out of a cut-out."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if not (self.ids or self.masks or any(click.add for click in self.clicks)):
            raise ValueError("a matte needs ids, a mask or a click that adds a region")
        return self

    @property
    def output(self) -> OutputFile:
        return MATTE_FILES[self.form]


class LabelsExport(Export):
    """A zip with a PNG for each frame, in which id = R + 256 G + 65536 B."""

    kind: Literal["labels"] = "labels"

    @property
    def output(self) -> OutputFile:
        return OutputFile("labels.zip", "application/zip")


class CocoExport(Export):
    """COCO JSON with a run-length mask for each region in each frame."""

    kind: Literal["coco"] = "coco"

    @property
    def output(self) -> OutputFile:
        return OutputFile("coco.json", "application/json")


class SvgExport(Export):
    """A zip with an SVG for each frame, whose regions share smooth outlines."""

    kind: Literal["svg"] = "svg"
    colours: dict[RegionId, Colour] = Field({}, max_length=100_000)
    """Colours for chosen regions, by their ids at the exported level."""

    @property
    def output(self) -> OutputFile:
        return OutputFile("svg.zip", "application/zip")


class TracksExport(Export):
    """JSON with each region's centroid, box, area, colour, neighbours and motion in each frame."""

    kind: Literal["tracks"] = "tracks"

    @property
    def output(self) -> OutputFile:
        return OutputFile("tracks.json", "application/json")


ExportSpec = Annotated[
    RenderExport | MatteExport | LabelsExport | CocoExport | SvgExport | TracksExport,
    Field(discriminator="kind"),
]


def parse_spec(fields: object) -> ExportSpec:
    """Validate a mapping with a `kind`, such as parsed JSON."""
    return TypeAdapter[ExportSpec](ExportSpec).validate_python(fields)
