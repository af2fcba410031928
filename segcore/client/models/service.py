"""Parameter sets, probes and errors."""

from datetime import datetime
from typing import Any

from pydantic import (
    Field,
)

from segcore.client.models.base import Model


class ParameterSet(Model):
    name: str
    params: dict[str, Any]
    """As they were given."""
    updated_at: datetime


class ParameterSets(Model):
    items: list[ParameterSet]


class WebhookSecret(Model):
    secret: str
    """In the `whsec_` form that Standard Webhooks libraries take."""


class Health(Model):
    status: str
    version: str


class Readiness(Health):
    workers: int
    """Live workers whose kernels are loaded. Jobs are accepted even if there is none."""


class FieldError(Model):
    field: str
    """Its path in the request, such as `params.end`."""
    message: str


class Problem(Model):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """Names the cause, for people."""
    message: str
    """The same as `detail`, so that one handler serves problems and a job's `error`."""
    errors: list[FieldError] = Field([])
    """With `invalid_parameters`: the first few fields at fault."""
