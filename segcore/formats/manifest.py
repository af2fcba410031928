"""manifest.json: what a result holds. `python -m segcore.formats.manifest` prints its schema."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json, to_json

from segcore.errors import ResultError
from segcore.formats.columns import (
    AffineColumn,
    BoxColumn,
    ColourColumn,
    FlagColumn,
    FloatColumn,
    IntColumn,
    LongColumn,
)

FORMAT_VERSION: Final = 2
MANIFEST = "manifest.json"
LABELS = "labels.mkv"
VIDEO = "regions.mp4"
FIELDS = "fields.mp4"
SUPERVOXELS = "supervoxels.zip"
OUTPUT_FILES = {"labels": LABELS, "video": VIDEO, "fields": FIELDS}

FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Searching a long manifest's many small lists for cycles would double the time to read it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _Record(BaseModel):
    """Ignores unknown fields, which later releases may add within one format version."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class _Table(_Record):
    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        lengths = {name: len(column) for name, column in self if column is not None}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"columns differ in length: {lengths}")
        return self


class Source(_Record):
    """The video that was segmented. It is referred to, not copied."""

    name: str
    path: str | None
    """Where it was, if it was a local file or folder."""
    bytes: int | None
    """The file's size; null for a folder of images."""
    checksum: int | None = None
    """For a folder of images, a CRC-32 of the first, middle and last of the result's."""
    width: int
    """As displayed: upright, with square pixels."""
    height: int
    duration: float | None
    """Seconds, if the container states it."""
    frame_rate: float | None
    codec: str
    container: str
    has_audio: bool
    has_alpha: bool
    start_time: float
    """The time in the source at which the result's timeline starts, in seconds."""
    timecode: str | None = None
    """That of the source's first frame, if it has one."""
    stored_size: tuple[int, int] | None = None
    """Upright width and height before the pixels were made square."""


class Frames(_Table):
    """Columns with one entry for each frame of the result."""

    time: FloatColumn
    """Seconds on the result's timeline; strictly increasing."""
    source_index: IntColumn
    """Which displayed frame of the source this is, from 0."""
    file: list[str] | None = None
    """For an image sequence, the frame's file."""
    held: FlagColumn | None = None
    """Whether it repeats the frame before, and so its labels. Null in format 1."""
    flash: FlagColumn | None = None
    """Whether a flash lights it. Null in format 1."""


class Regions(_Table):
    """Columns with one entry for each region of the stored level, by rising id."""

    id: IntColumn
    colour: ColourColumn
    """Mean sRGB colour over the region's life."""
    first_frame: IntColumn
    last_frame: IntColumn
    """Inclusive. A region may be hidden for some of the frames between."""
    area: LongColumn
    """Pixels, summed over all frames."""
    box: BoxColumn
    """Left, top, width and height of the rectangle that holds the region in every frame."""


class Merges(_Table):
    """Columns with one entry for each step from the stored level to coarser ones, in order."""

    kept: IntColumn
    absorbed: IntColumn
    """Becomes part of `kept`, and is never named again."""
    regions: FloatColumn
    """Mean number of regions in a frame after this step."""


class Layer(_Record):
    """An independently moving thing."""

    id: int
    first_frame: int
    motion: AffineColumn
    """A row for each frame from `first_frame` on, taking its pixels to the next frame.

    For (a, b, c, d, e, f): x' = a x + b y + c and y' = d x + e y + f.
    """


class Shot(_Record):
    """Frames between two cuts. No id occurs in more than one shot."""

    first_frame: int
    last_frame: int
    """Inclusive."""
    regions: float
    """Mean number of regions in a frame at the stored level."""
    merges: Merges
    background: int | None = None
    """With method `layers`, the id of the background."""
    layers: list[Layer] | None = None
    """With method `layers`, each layer's motion."""


class Manifest(_Record):
    """Describes one segcore result. Frames count from 0, and id 0 marks transparent pixels."""

    format_version: Literal[1, 2]
    engine_version: str
    params: dict[str, Any]
    """Every setting, resolved, as the engine version above named them."""
    source: Source
    files: list[FileName]
    """The result's videos, which lie beside this file."""
    supervoxels: FileName | None = None
    """The file that regrouping and objects start from. A copy of the result may lack it."""
    obeyed_objects: dict[str, int] = {}
    """The objects whose outlines no region crosses, and the regions that each was given."""
    warnings: list[str] = []
    """What was odd about the input."""
    width: int = Field(ge=1)
    height: int = Field(ge=1)
    frame_count: int = Field(ge=1)
    end_time: float
    """When the last frame stops showing, in seconds."""
    frames: Frames
    shots: list[Shot] = Field(min_length=1)
    regions: Regions

    @model_validator(mode="after")
    def _check_frames(self) -> Self:
        if len(self.frames.time) != self.frame_count:
            raise ValueError(f"{len(self.frames.time)} frame times for {self.frame_count} frames")
        starts = [shot.first_frame for shot in self.shots]
        if [*starts, self.frame_count] != [0, *(shot.last_frame + 1 for shot in self.shots)]:
            raise ValueError("the shots do not cover the frames in order")
        return self

    @classmethod
    @_collector_paused()
    def parse(cls, text: bytes) -> Self:
        """Read the content of a manifest.json."""
        try:
            fields = from_json(text.removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise ResultError("damaged_result", f"{MANIFEST} is not JSON: {error}") from error
        if not isinstance(fields, dict) or not {"format_version", "engine_version"} <= set(fields):
            raise ResultError("damaged_result", f"{MANIFEST} does not describe a segcore result.")
        if fields["format_version"] not in (1, FORMAT_VERSION):
            raise ResultError(
                "unsupported_format",
                f"The result has format version {fields['format_version']}, from segcore "
                f"{fields['engine_version']}; this release reads versions up to {FORMAT_VERSION}.",
            )
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "top level"
            message = f"{MANIFEST} is damaged ({place}): {fault['msg']}"
            raise ResultError("damaged_result", message) from error

    def write(self, path: Path) -> None:
        """Write JSON piece by piece, so that no column ever becomes one Python list."""
        with path.open("wb") as file:
            file.writelines(_json_pieces(self, b"\n"))
            file.write(b"\n")

    def shot_at(self, frame: int) -> Shot:
        """The shot that holds a frame."""
        return next(shot for shot in self.shots if frame <= shot.last_frame)


def _json_pieces(value: object, indent: bytes) -> Iterator[bytes]:
    """JSON with a line for each field of a record."""
    if isinstance(value, BaseModel):
        for place, (name, field) in enumerate(value):
            yield (b"," if place else b"{") + indent + b" " + to_json(name) + b": "
            yield from _json_pieces(field, indent + b" ")
        yield indent + b"}"
    elif isinstance(value, list):
        yield b"["
        for place, item in enumerate(value):
            yield b", " if place else b""
            yield from _json_pieces(item, indent)
        yield b"]"
    elif isinstance(value, np.ndarray):
        yield b"["
        for start in range(0, len(value), 10_000):
            yield (b"," if start else b"") + to_json(value[start : start + 10_000].tolist())[1:-1]
        yield b"]"
    else:
        yield to_json(value)


def schema_text() -> str:
    """The content of manifest.schema.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Manifest.model_json_schema(), indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
