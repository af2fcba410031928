"""What all bodies are made from."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
)

from segcore._util.bounded import BoundedModel


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Body(Model, BoundedModel):
    model_config = ConfigDict(extra="forbid")


class JobError(Model):
    code: str
    message: str
    retryable: bool
    """Whether submitting the same job again might succeed."""


def _check_expiry(time: datetime) -> datetime:
    if not timedelta(0) < time - datetime.now(UTC) < timedelta(days=36_500):
        raise ValueError("must lie in the future, within a hundred years")
    return time


Expiry = Annotated[AwareDatetime, AfterValidator(_check_expiry)]
