"""What can be exported. Library, command line and HTTP share these models; they are pure JSON."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from segcore.objects.prompts import MAX_MASK_TEXT, BoxPrompt, ClickPrompt, TrackerChoice
from segcore.params.group import Group
from segcore.results.exports.fields import Export, OutputFile
from segcore.results.styles.options import (
    Colour,
    FrameIndex,
    Ink,
    Look,
    Names,
    RegionId,
    image_text,
)

MatteForm = Literal["grey", "mp4", "png", "prores", "webm", "rgba", "indices", "palette"]

MATTE_FILES: dict[MatteForm, OutputFile] = {
    "grey": OutputFile("matte.mkv", "video/x-matroska"),
    "mp4": OutputFile("matte.mp4", "video/mp4"),
    "png": OutputFile("matte.zip", "application/zip"),
    "prores": OutputFile("cutout.mov", "video/quicktime"),
    "webm": OutputFile("cutout.webm", "video/webm"),
    "rgba": OutputFile("cutout.zip", "application/zip"),
    "indices": OutputFile("objects.mkv", "video/x-matroska"),
    "palette": OutputFile("objects.zip", "application/zip"),
}


class RoughMask(Group):
    """Shows the thing in one frame: roughly, unless the export is `exact`."""

    frame: FrameIndex = 0
    png: str = Field(min_length=1, max_length=MAX_MASK_TEXT, repr=False)
    """An image file in base64, with the frame's proportions."""
    index: int | None = Field(None, ge=1, le=65_535)
    """In a mask that shows several objects, the index of the one wanted. Otherwise all count."""

    @classmethod
    def from_file(cls, path: str | Path, frame: int = 0) -> Self:
        """Take the mask from an image file."""
        return cls(frame=frame, png=image_text(path))


class RenderExport(Look, Export):
    """H.264 video of the regions in a style, with the source's sound."""

    kind: Literal["render"] = "render"
    audio: bool = True
    """False leaves the sound out."""

    @property
    def object_names(self) -> tuple[str, ...]:
        return (*self.only, *self.except_, *self.recolour, *self.foreground)

    @property
    def output(self) -> OutputFile:
        return OutputFile(f"{self.style}.mp4", "video/mp4")


class MatteExport(Export):
    """Stored objects, or one thing chosen by any mixture of ids, masks, boxes and clicks."""

    kind: Literal["matte"] = "matte"
    objects: Names = ()
    """Stored objects, in place of a choice. The forms with indices take all by default."""
    ids: tuple[RegionId, ...] = Field((), max_length=100_000)
    """Regions at the exported level."""
    masks: tuple[RoughMask, ...] = Field((), max_length=64)
    boxes: tuple[BoxPrompt, ...] = Field((), max_length=64)
    clicks: tuple[ClickPrompt, ...] = Field((), max_length=10_000)
    """They overrule the rest, and later ones overrule earlier ones."""
    exact: bool = False
    """Take the masks as they are on their own frames, and do not move them onto edges."""
    tracker: TrackerChoice = "auto"
    """`graph` needs no model. `auto` takes `sam2` where it is installed."""
    follow: bool = True
    """Track the thing through its shot. False keeps exactly the chosen regions."""
    form: MatteForm = "grey"
    """The matte as lossless `grey` video, as `mp4` for browsers or as a zip of `png` files. The
    source cut out by it, as `prores` 4444, `webm` or a zip of `rgba` PNG files. Or each object as a
    number, in a grey video of `indices` or a zip of `palette` PNG files."""
    edge: Literal["soft", "hard"] | None = None
    """`soft` finds the real alpha of hair and motion blur, and takes the background's colour out of
    it. It is the default for cut-outs, unless they have a `feather` or do not `follow`."""
    feather: float = Field(0, ge=0, le=200)
    """Blur a hard edge over so many pixels."""
    invert: bool = False
    """Keep everything but the thing."""
    stored_size: bool = False
    """Write the size that the source's frames are stored at, with its shape of pixel."""
    audio: bool = True
    """False leaves the sound out of a cut-out."""

    @field_validator("ids")
    @classmethod
    def _once_each(cls, ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(ids))

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.uses_objects:
            if self.ids or self.masks or self.clicks or self.boxes or self.exact or not self.follow:
                raise ValueError("a matte of stored objects takes no ids, masks, boxes or clicks")
        elif not (self.ids or self.masks or self.boxes or any(click.add for click in self.clicks)):
            raise ValueError("a matte needs ids, a mask or a click that adds, a box, or objects")
        elif (self.boxes or self.exact) and not self.follow:
            raise ValueError("boxes and `exact` are for a matte that follows its thing")
        if sum(len(mask.png) for mask in self.masks) > MAX_MASK_TEXT:
            raise ValueError(f"the masks may hold {MAX_MASK_TEXT >> 20} MiB of base64 together")
        return self

    @model_validator(mode="after")
    def _check_edge(self) -> Self:
        if self.feather and self.edge == "soft":
            raise ValueError("`feather` blurs a hard edge, so it does not go with a soft one")
        if self.has_indices and (self.edge == "soft" or self.feather or self.invert):
            raise ValueError("indices have no soft edge, feather or inverse")
        return self

    @property
    def has_indices(self) -> bool:
        return self.form in ("indices", "palette")

    @property
    def cuts_out(self) -> bool:
        return self.form in ("prores", "webm", "rgba")

    @property
    def is_soft(self) -> bool:
        by_default = self.cuts_out and self.follow and not self.feather
        return self.edge == "soft" if self.edge else by_default

    @property
    def object_names(self) -> tuple[str, ...]:
        return self.objects

    @property
    def uses_objects(self) -> bool:
        return bool(self.objects) or self.has_indices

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
    """COCO JSON with a mask for each region, or each object, in each frame."""

    kind: Literal["coco"] = "coco"
    by_object: bool = False
    """Annotate the stored objects, each with a category of its own, in place of the regions."""
    objects: Names = ()
    """Annotate just these objects."""
    polygons: bool = False
    """Write outlines in place of run lengths."""

    @property
    def object_names(self) -> tuple[str, ...]:
        return self.objects

    @property
    def uses_objects(self) -> bool:
        return bool(self.objects) or self.by_object

    @property
    def output(self) -> OutputFile:
        return OutputFile("coco.json", "application/json")


class SvgExport(Ink, Export):
    """A zip with an SVG for each frame, whose regions share smooth outlines."""

    kind: Literal["svg"] = "svg"
    colours: dict[RegionId, Colour] = Field({}, max_length=100_000)
    """Colours for chosen regions, by their ids at the exported level."""
    ink: bool | None = None
    """Whether to add the ink lines, which need the source. By default, if that is at hand."""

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
    RenderExport
    | MatteExport
    | LabelsExport
    | CocoExport
    | SvgExport
    | TracksExport
    | FlowExport
    | CoordinatesExport
    | LinesExport,
    Field(discriminator="kind"),
]


_SPECS = TypeAdapter[ExportSpec](ExportSpec)


def parse_spec(fields: object) -> ExportSpec:
    """Validate a mapping with a `kind`, such as parsed JSON."""
    return _SPECS.validate_python(fields)
