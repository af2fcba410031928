"""The steps that need the engine: a job's first, those of its workflow, and its last."""

import gc
import logging
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath

import cv2
from pydantic import ValidationError

from segcore.client.models.jobs import Artefact
from segcore.errors import SegcoreError
from segcore.formats.manifest import MANIFEST, Manifest
from segcore.formats.objects import StoredObject, object_file
from segcore.params import Params
from segcore.params.upgrade import upgrade_v1
from segcore.pipeline.files import open_result
from segcore.pipeline.objects import OBJECT_FILE, ObjectTracking
from segcore.pipeline.segmentation import Regrouping, Segmentation
from segcore.pipeline.steps import Workflow
from segcore.results.exports.workflow import ExportWorkflow
from segcore.video.probe import probe
from segcore.warm import warm_up
from worker.errors import NotFound
from worker.jobs import machine, objects
from worker.jobs.leases import Outcome
from worker.jobs.records import COPY_NAME, Masks, ObjectCopy, RecordCopy
from worker.jobs.steps import StepRecord
from worker.jobs.submit import check_span
from worker.run import transfers
from worker.run.channel import FilesLost
from worker.run.workspace import StoredWorkspace
from worker.stores.database import now

logger = logging.getLogger(__name__)


def warm() -> None:
    cv2.setNumThreads(1)  # The pool's processes already fill the cores.
    try:
        warm_up()
    except Exception:  # The jobs that need the broken part will fail, but others need not.
        logger.exception("the kernels could not all be loaded")
    gc.freeze()  # Each full collection would otherwise walk numba's objects for 0.1 s.


def run(space: StoredWorkspace, record: StepRecord) -> Outcome:
    if record.stage == "begin":
        return _begin(space)
    if record.stage == "store":
        return _store(space)
    planned = _workflow(space).run(record.step, space)
    return Outcome(planned=list(planned), files=space.store_files(hashed=record.step.output))


def _workflow(space: StoredWorkspace) -> Workflow:
    job = space.job
    try:
        if job.kind == "export":
            return ExportWorkflow.model_validate_json(f'{{"spec": {space.note("spec")}}}')
        if job.kind == "object":
            return ObjectTracking.model_validate_json(space.note("spec"))
        if job.from_job:
            return Regrouping.model_validate_json(space.note("spec"))
        params = Params.model_validate(upgrade_v1(job.params))
    except ValidationError:
        message = "The service was upgraded, and no longer takes this job's parameters."
        raise SegcoreError("parameters_outdated", message) from None
    limits = space.backend.settings.limits
    return Segmentation(params=params, source_name=job.video_name, limits=limits)


def _begin(space: StoredWorkspace) -> Outcome:
    """Check a fetched video, copy the objects that the job reads, and plan its first steps."""
    job, video, backend = space.job, space.video, space.backend
    outcome = Outcome(planned=list(_workflow(space).first_steps()))
    if video.info is None:
        with space.source() as file:
            outcome.video_info = probe(file, backend.settings.limits)
        check_span(outcome.video_info, Params.model_validate(job.params))
        video = video.model_copy(update={"status": "ready", "info": outcome.video_info})
        space.patiently(
            partial(backend.put_json, video.prefix + COPY_NAME, RecordCopy(video=video))
        )
    if job.uses_objects or job.kind == "object":
        _copy_objects(space)
    if job.uses_objects:
        outcome.warnings = [
            f"The object {record.name!r} has prompts that were not tracked. Its masks are older."
            for record in space.patiently(partial(objects.of_job, backend.db, space.base.id))
            if record.masks and record.masks_digest != record.prompts_digest
        ]
    # Should the job store be lost, this tells whose the files beside it are.
    (space.folder / COPY_NAME).write_text(RecordCopy(job=job, video=video).model_dump_json())
    outcome.files = space.store_files(hashed=False)
    return outcome


def _copy_objects(space: StoredWorkspace) -> None:
    for name, key in space.base.object_files.items():
        if space.job.object_name in (None, name):
            path = space.folder / object_file(name)
            path.parent.mkdir(exist_ok=True)
            with suppress(NotFound), space.open_key(key) as file, path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            space.stay_alive()


def _store(space: StoredWorkspace) -> Outcome:
    """Put the workflow's output in its lasting place, with copies of the records beside it."""
    job, backend, files = space.job, space.backend, transfers.outputs(space)
    stored = machine.Stored(token=space.token, frames=max(job.run.frames_total.values(), default=0))
    if job.kind == "segment":
        with space.open_output(files[MANIFEST], MANIFEST) as file:
            manifest = Manifest.parse(file.read())
        stored.frames, stored.warnings = manifest.frame_count, list(manifest.warnings)
    receipts: dict[str, str] = {}
    if job.destination:
        with space.open(transfers.DELIVER, transfers.RECEIPTS) as file:
            receipts = transfers.Receipts.validate_json(file.read())

    targets = {}
    for name, step in files.items():
        stored.bytes += step.files[name].bytes
        if name == OBJECT_FILE or name.startswith("objects/"):
            length = stored.frames if job.kind == "segment" else len(open_result(space))
            stored.objects.append(_describe_object(space, step, name, length))
            targets[name] = stored.objects[-1].masks.key
        else:
            targets[name] = job.results_prefix(space.token) + name
        if transfers.is_artefact(space, name):
            url = f"/v1/jobs/{job.id}/artefacts/{name}"
            stored.artefacts.append(_artefact(name, url, step, name, receipts.get(name)))

    try:
        space.transfer(
            partial(backend.objects.copy, space.key_of(step.token, name), targets[name])
            for name, step in files.items()
        )
    except NotFound:
        raise FilesLost from None
    space.transfer(
        partial(backend.put_json, copy.masks.prefix + COPY_NAME, copy) for copy in stored.objects
    )
    if job.kind != "object":
        copy = RecordCopy(job=machine.as_succeeded(job, stored), video=space.video)
        key = job.results_prefix(space.token) + COPY_NAME
        space.patiently(partial(backend.put_json, key, copy))
    return Outcome(stored=stored)


def _describe_object(
    space: StoredWorkspace, step: StepRecord, file: str, length: int
) -> ObjectCopy:
    job = space.job
    name, frames, first = job.object_name or PurePosixPath(file).stem, [], 0
    with StoredObject(space.open_output(step, file), name) as stored:
        for shown, stretch in groupby(len(stored.runs(frame)) > 0 for frame in range(length)):
            count = sum(1 for _ in stretch)
            frames += [(first, first + count - 1)] * shown
            first += count
        record, prompts = stored.record, stored.prompts_json().decode()
    space.stay_alive()
    url = f"/v1/jobs/{job.parent_id or job.id}/objects/{name}/file"
    masks = Masks(
        key=f"{job.objects_prefix(space.token)}{name}/{OBJECT_FILE}",
        file=_artefact(f"{name}.zip", url, step, file, None),
        tracker=record.tracker,
        frames=frames,
    )
    created = datetime.fromtimestamp(record.created, UTC)
    return ObjectCopy(name=name, masks=masks, prompts=prompts, created_at=created, tracked_at=now())


def _artefact(name: str, url: str, step: StepRecord, file: str, receipt: str | None) -> Artefact:
    return Artefact(
        name=name,
        url=url,
        media_type=transfers.media_type(name),
        delivered_to=receipt,
        **dict(step.files[file]),
    )
