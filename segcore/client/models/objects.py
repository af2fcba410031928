"""A job's named objects."""

from datetime import datetime
from typing import Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    model_validator,
)

from segcore.client.models.base import Model
from segcore.client.models.jobs import Artefact, Job
from segcore.objects.prompts import Prompts, Tracker
from segcore.results.styles.options import FrameIndex

_P = TypeVar("_P", bound=Prompts)


class DraftPrompts(Prompts):
    """An object's prompts while it is being marked, when they need not show anything yet."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self

    def as_type(self, kind: type[_P]) -> _P:
        """The prompts alone. As `Prompts`, they raise ValidationError if they show nothing."""
        return kind(**{name: getattr(self, name) for name in Prompts.model_fields})


class ObjectRequest(DraftPrompts):
    """All of an object's prompts. They replace those that were saved."""

    track: bool = True
    """False only saves them. The masks that were tracked last stay in use."""


class PreviewRequest(DraftPrompts):
    """Prompts to try. Those that are saved on other frames count too; with none, all saved ones."""

    frame: FrameIndex = 0
    """The frame whose mask is wanted."""

    def over(self, saved: DraftPrompts) -> Prompts:
        """These prompts, in place of the saved ones on their own frames and on `frame`."""
        replaced = {self.frame, *self.frames} if self.frames else set()
        fields: dict[str, Any] = {
            kind: (
                *(p for p in getattr(saved, kind) if p.frame not in replaced),
                *getattr(self, kind),
            )
            for kind in ("clicks", "boxes", "masks")
        }
        tracker = self.tracker if "tracker" in self.model_fields_set else saved.tracker
        return Prompts(**fields, tracker=tracker)


class TrackedObject(Model):
    """A named thing in a segmentation's video."""

    name: str
    prompts: DraftPrompts
    """As they were last saved, with the tracker that was asked for."""
    state: Literal["untracked", "tracking", "tracked", "failed"]
    """`tracked` if the masks were made from these very prompts.

    If `revision` is above 0, masks can be read in every state."""
    job: Job | None
    """The latest job that was to track it, with its progress or error."""
    revision: int
    """Of the masks: 0 while there are none, and higher after each tracking."""
    tracker: Tracker | None
    """The one that made the masks."""
    frames: list[tuple[int, int]]
    """The first and last frame of each stretch in which the masks show the object."""
    file: Artefact | None
    """The masks and prompts, as `objects/NAME.zip` in a result's folder holds them."""
    split_into: list[str] = Field([])
    """In the answer to a PUT whose mask had several indices: the objects made, this one first."""
    created_at: datetime
    updated_at: datetime


class TrackedObjects(Model):
    items: list[TrackedObject]
    """Oldest first. Where two claim a pixel without a prompt, the newer has it."""
