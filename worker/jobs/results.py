"""Finding a segmentation's result in the object store."""

from typing import NamedTuple

from worker.errors import Conflict
from worker.jobs.records import JobRecord, VideoRecord, owned
from worker.stores.database import Database, Transaction


class ResultLocation(NamedTuple):
    """The files that it names never change, so it also serves as a key for caches."""

    prefix: str
    source_key: str
    objects: tuple[tuple[str, str], ...]
    """The name and key of each object that has masks."""


def locate_result(db: Database, job: JobRecord) -> ResultLocation:
    video = owned(db, VideoRecord, job.tenant, job.video_id)
    return ResultLocation(job.results_prefix(), video.key, tuple(sorted(job.object_files.items())))


def finished_segmentation(
    source: Database | Transaction, tenant: str, id: str, needs_labels: bool = True
) -> JobRecord:
    """A job that has a result, and by default one from which frames and exports can be derived."""
    job = owned(source, JobRecord, tenant, id)
    if job.kind != "segment":
        raise Conflict("not_a_segmentation", f"This job is an {job.kind}. Use {job.parent_id}.")
    if job.status != "succeeded":
        raise Conflict("no_result", f"The job has no result: its status is {job.status}.")
    if needs_labels and "labels" not in job.params["outputs"]:
        raise Conflict(
            "no_labels", "The job's `outputs` left out `labels`, which frames and exports need."
        )
    return job
