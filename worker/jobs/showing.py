"""A job as different callers see it."""

from collections.abc import Callable
from typing import TypeVar

from segcore.client.models.jobs import Artefact, IncludedJob, Job

_J = TypeVar("_J", Job, IncludedJob)


def with_prefix(job: Job, prefix: str) -> Job:
    """Its URLs start with the path under which callers reach the service."""
    return _with_files(job, lambda file: {"url": prefix + file.url}) if prefix else job


def for_link(job: Job, own: bool) -> Job:
    """Links go to end users, who must not learn where the tenant's own systems are.

    A job that is only listed under the link's own shows no metadata either.
    """
    hidden: dict[str, object] = dict.fromkeys(("webhook_url", "source_url", "destination"))
    job = _with_files(job, lambda file: {"delivered_to": None})
    return job.model_copy(update=hidden if own else hidden | {"metadata": {}})


def _with_files(job: Job, changes: Callable[[Artefact], dict[str, object]]) -> Job:
    def changed(owner: _J) -> _J:
        files = [file.model_copy(update=changes(file)) for file in owner.artefacts]
        return owner.model_copy(update={"artefacts": files})

    exports = [changed(export) for export in job.exports]
    objects = {name: changed(tracking) for name, tracking in job.objects.items()}
    return changed(job).model_copy(update={"exports": exports, "objects": objects})
