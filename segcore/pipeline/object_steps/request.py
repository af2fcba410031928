"""Which object is to be tracked."""

import time

from pydantic import Field

from segcore.objects.prompts import ObjectName, Prompts
from segcore.params.group import Group


class TrackingRequest(Group):
    name: ObjectName | None
    """None for an object that an export makes for itself, whose file is not output."""
    prompts: Prompts
    """All of them, earlier ones included."""
    created: float = Field(default_factory=time.time)
    """Seconds since 1970, for a new object."""
    regions: int | None = Field(None, ge=1)
    """The level whose regions a click picks, where `graph` has nothing else to go on."""
    first_frame: int = Field(0, ge=0)
    last_frame: int | None = Field(None, ge=0)
    """Frames outside this range may be left empty."""
