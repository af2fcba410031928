"""What is known of a video before it is read, and how much of one is accepted."""

from pydantic import BaseModel, ConfigDict, Field

from segcore.errors import VideoError

MAX_SIDE = 16384
"""The longest side that the encoders take."""


class Limits(BaseModel):
    """The largest source that is read. None lifts a limit."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    max_pixels: int | None = Field(default=8192 * 4320, gt=0)
    """In one frame, as stored and as displayed."""
    max_seconds: float | None = Field(default=4 * 3600, gt=0)
    max_frames: int | None = Field(default=1_000_000, gt=0)

    def check_size(self, width: int, height: int) -> None:
        if self.max_pixels is not None and width * height > self.max_pixels:
            limit = f"{self.max_pixels:,} pixels a frame"
        elif max(width, height) > MAX_SIDE:
            limit = f"{MAX_SIDE:,} pixels a side"
        else:
            return
        raise VideoError("too_many_pixels", f"The video is {width}×{height}; the limit is {limit}.")

    def check_length(self, seconds: float | None, frames: int | None) -> None:
        if seconds and self.max_seconds is not None and seconds > self.max_seconds:
            raise VideoError(
                "too_long",
                f"The video lasts at least {seconds:,.2f} s; the limit is {self.max_seconds:g} s.",
            )
        if frames and self.max_frames is not None and frames > self.max_frames:
            raise VideoError(
                "too_long",
                f"The video has at least {frames:,} frames; the limit is {self.max_frames:,}.",
            )


NO_LIMITS = Limits(max_pixels=None, max_seconds=None, max_frames=None)
"""For a file that has been accepted already, perhaps under limits above the defaults."""


class VideoInfo(BaseModel):
    """Facts of a source video."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    width: int
    """As displayed: upright, with square pixels."""
    height: int
    duration: float | None
    """Seconds, if the file states it."""
    frames: int | None
    """As the file states, or estimated from its duration."""
    frame_rate: float
    """Mean frames a second; a guess if the file states none."""
    codec: str
    container: str
    has_audio: bool
    has_alpha: bool
    """The pixel format can hold transparency."""
    hdr: bool = False
    interlaced: bool = False
    stored_size: tuple[int, int] | None = None
    """Width and height, upright, before pixels that are not square are stretched."""
    timecode: str | None = None
    """Of the first frame, as HH:MM:SS:FF, or with a semicolon before FF if it drops frames."""
