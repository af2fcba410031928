"""What can be exported. Library, command line and HTTP share these models; they are pure JSON."""

import base64
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from segcore.params.group import Group
from segcore.results.exports.fields import Export, OutputFile
from segcore.results.styles.options import Colour, FrameIndex, Ink, Look, RegionId
from segcore.results.styles.options import Style as Style

View = Literal["labels", "source", "mean", "keyframe", "ids", "outlines", "cartoon"]
MatteForm = Literal["grey", "mp4", "png", "prores", "webm"]

MATTE_FILES: dict[MatteForm, OutputFile] = {
    "grey": OutputFile("matte.mkv", "video/x-matroska"),
    "mp4": OutputFile("matte.mp4", "video/mp4"),
    "png": OutputFile("matte.zip", "application/zip"),
    "prores": OutputFile("cutout.mov", "video/quicktime"),
    "webm": OutputFile("cutout.webm", "video/webm"),
}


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
    index: int | None = Field(None, ge=1, le=65_535)
    """In a mask that shows several objects, the index of the one wanted. Otherwise all count."""

    @classmethod
    def from_file(cls, path: str | Path, frame: int = 0) -> Self:
        """Take the mask from an image file."""
        return cls(frame=frame, png=base64.b64encode(Path(path).read_bytes()).decode())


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


class SvgExport(Ink, Export):
    """A zip with an SVG for each frame, whose regions share smooth outlines."""

    kind: Literal["svg"] = "svg"
    colours: dict[RegionId, Colour] = Field({}, max_length=100_000)
    """Colours for chosen regions, by their ids at the exported level."""
    ink: bool = True
    """False leaves out the ink lines, and needs no source."""

    @property
    def output(self) -> OutputFile:
        return OutputFile("svg.zip", "application/zip")


class TracksExport(Export):
    """JSON with each region's centroid, box, area, colour, neighbours and motion in each frame."""

    kind: Literal["tracks"] = "tracks"

    @property
    def output(self) -> OutputFile:
        return OutputFile("tracks.json", "application/json")


class FlowExport(Export):
    """A zip with each frame's optical flow, forwards and backwards, and where it can be trusted."""

    kind: Literal["flow"] = "flow"

    @property
    def output(self) -> OutputFile:
        return OutputFile("flow.zip", "application/zip")


class CoordinatesExport(Export):
    """A zip with an ST map for each frame: texture coordinates that stick to each region."""

    kind: Literal["coordinates"] = "coordinates"
    max_stretch: float = Field(1.6, ge=1.1, le=16)
    """A region's coordinates are renewed before they stretch by this factor."""

    @property
    def output(self) -> OutputFile:
        return OutputFile("coordinates.zip", "application/zip")


class LinesExport(Ink, Export):
    """The cartoon's lines alone, with alpha."""

    kind: Literal["lines"] = "lines"
    form: Literal["png", "prores", "webm"] = "png"
    """A zip of RGBA `png` files, `prores` 4444, or `webm` with alpha."""

    @property
    def output(self) -> OutputFile:
        usual = MATTE_FILES[self.form]
        return usual._replace(name="lines" + Path(usual.name).suffix)


ExportSpec = Annotated[
    RenderExport | MatteExport | LabelsExport | CocoExport | SvgExport | TracksExport,
    Field(discriminator="kind"),
]


_SPECS = TypeAdapter[ExportSpec](ExportSpec)


def parse_spec(fields: object) -> ExportSpec:
    """Validate a mapping with a `kind`, such as parsed JSON."""
    return _SPECS.validate_python(fields)
