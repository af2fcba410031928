"""Every setting of the engine: one model for the library, the command line and HTTP."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from segcore.params.group import Group
from segcore.params.layers import Joint, Layering
from segcore.params.presets import LAYER_PRESETS, PRESETS
from segcore.params.regions import RegionSettings

Output = Literal["labels", "video", "fields", "supervoxels"]
FrameNumbers = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1 << 30)], ...], Field(max_length=10_000)
]


class Cuts(Group):
    """Overrules the shot finder. A cut is named by the first frame after it, in the result."""

    add: FrameNumbers = ()
    """Frames that start a new shot."""
    remove: FrameNumbers = ()
    """Frames that do not, whatever the finder says."""

    @model_validator(mode="after")
    def _check_overlap(self) -> Self:
        if both := set(self.add) & set(self.remove):
            raise ValueError(f"frame {min(both)} is in both `add` and `remove`")
        return self


class Params(RegionSettings):
    """What to segment and how. A preset fills in every field that is not given."""

    method: Literal["regions", "layers"] = "regions"
    """`regions` follows colour, texture and motion; `layers` finds independently moving things."""
    preset: Literal["fast", "balanced", "quality", "paper"] = "balanced"
    """A bundle of settings, each of which can be overridden."""
    regions: int = Field(100, ge=10, le=1000)
    """Mean number of separate regions in a frame."""
    layers: int | None = Field(None, ge=1, le=16)
    """Number of motion layers; chosen from the video if not given. It implies method `layers`."""
    start: float | None = Field(None, ge=0, le=1e6)
    """Seconds from the first frame at which to begin."""
    end: float | None = Field(None, gt=0, le=1e6)
    """Seconds from the first frame before which to stop."""
    max_size: int | None = Field(None, ge=16, le=16384)
    """Shrink the results so that their longer side has at most this many pixels."""
    max_fps: float | None = Field(None, ge=0.01, le=1000)
    """Skip frames so that the results have at most this many a second."""
    fps: float | None = Field(None, ge=0.01, le=1000)
    """Frames a second of an image sequence."""
    cuts: Cuts = Cuts()
    outputs: tuple[Output, ...] = Field(
        ("labels", "video", "supervoxels"), min_length=1, max_length=4
    )
    """Files to write beside the manifest. `fields` is the inner state of `layers`. Without
    `supervoxels`, regrouping tracks the video again, and objects start from the regions."""
    layering: Layering = Layering()
    joint: Joint = Joint()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        if given.get("layers") is not None:
            given = {"method": "layers", **given}
        presets = LAYER_PRESETS if given.get("method") == "layers" else PRESETS
        return overlay(presets.get(str(given.get("preset", "balanced")), {}), given)

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError(f"end ({self.end}) must be after start ({self.start})")
        return self

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if "fields" in self.outputs and self.method != "layers":
            raise ValueError(f"the output `fields` needs method `layers`; got `{self.method}`")
        return self

    @property
    def selection(self) -> dict[str, Any]:
        """The settings that choose the frames, as `VideoReader` takes them."""
        return self.model_dump(include={"start", "end", "max_size", "max_fps", "fps"})

    @classmethod
    def layered(cls, *sources: Mapping[str, Any]) -> Self:
        """Combine partial settings, group by group. Later sources win."""
        merged: dict[str, Any] = {}
        for source in sources:
            merged = overlay(merged, source)
        return cls.model_validate(merged)


def overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Lay partial settings over others, group by group."""
    merged = dict(base)
    for name, value in top.items():
        if isinstance(value, BaseModel):
            value = value.model_dump(exclude_unset=True)
        below = merged.get(name)
        both_groups = isinstance(below, Mapping) and isinstance(value, Mapping)
        merged[name] = overlay(merged[name], value) if both_groups else value
    return merged
