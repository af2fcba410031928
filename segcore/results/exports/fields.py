"""What the specs of all exports share."""

from typing import NamedTuple, Self

from pydantic import model_validator

from segcore.params.group import Group
from segcore.results.styles.options import FrameIndex, Level


class OutputFile(NamedTuple):
    """The usual name of an export, and its media type."""

    name: str
    media_type: str


class Export(Group):
    """What every export has: a level of the hierarchy and a range of frames."""

    regions: Level | None = None
    """Mean number of regions in a frame: the stored level if not given, or if that has fewer."""
    first_frame: FrameIndex = 0
    last_frame: FrameIndex | None = None
    """Inclusive; the result's last frame if not given."""
    source_numbers: bool = False
    """Number each frame's file as the source's was, rather than from 0."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.last_frame is not None and self.last_frame < self.first_frame:
            raise ValueError(
                f"last_frame ({self.last_frame}) is before first_frame ({self.first_frame})"
            )
        return self

    @property
    def object_names(self) -> tuple[str, ...]:
        """The stored objects that it names."""
        return ()

    @property
    def uses_objects(self) -> bool:
        """Whether it reads stored objects, named or not."""
        return bool(self.object_names)

    @property
    def output(self) -> OutputFile:
        raise NotImplementedError

    @property
    def file_name(self) -> str:
        return self.output.name

    @property
    def media_type(self) -> str:
        return self.output.media_type
