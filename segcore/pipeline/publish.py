"""Running a segmentation or a regrouping on this machine, into a folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segcore.formats.destination import check_destination, replacing_result
from segcore.formats.manifest import MANIFEST, OUTPUT_FILES, SUPERVOXELS, Manifest
from segcore.formats.objects import object_file, object_names
from segcore.formats.stored import StoredResult
from segcore.params import Params
from segcore.pipeline.runner import local_resources, run_workflow
from segcore.pipeline.segmentation import Regrouping, Segmentation, regroup_params
from segcore.progress import ProgressCallback


def segment_into(
    out: Path,
    video: Path,
    workflow: Segmentation,
    progress: ProgressCallback | None,
    cores: int | None,
) -> Manifest:
    """Replace any result in `out` with that of a video."""
    names = _checked_names(out, video, workflow.params)
    workflow = workflow.model_copy(update={"resources": local_resources(cores)})
    with run_workflow(workflow, source=video, progress=progress, cores=cores) as made:
        return _publish(made, out, video, names)


def regroup_into(
    out: Path,
    result: StoredResult,
    changes: Mapping[str, Any],
    objects: Mapping[str, int | None],
    progress: ProgressCallback | None,
    cores: int | None,
) -> Manifest:
    """Replace any result in `out` with a regrouping of another, or of itself."""
    params = regroup_params(result.manifest, changes, objects)
    given = params.model_dump(mode="json", include=set(changes))
    workflow = Regrouping(changes=given, objects=dict(objects), resources=local_resources(cores))
    names = _checked_names(out, result.source.path, params)
    with run_workflow(workflow, result=result, progress=progress, cores=cores) as made:
        return _publish(made, out, result.source.path, names)


def _checked_names(out: Path, source: Path | None, params: Params) -> list[str]:
    """The files that the result will have, once it is clear that they destroy nothing."""
    names = [OUTPUT_FILES.get(kind, SUPERVOXELS) for kind in dict.fromkeys(params.outputs)]
    check_destination(out, source if source and source.exists() else None, names)
    return names


def _publish(made: Path, out: Path, source: Path | None, names: list[str]) -> Manifest:
    with replacing_result(out, source, names) as stage:
        for name in (*names, MANIFEST):
            shutil.move(made / name, stage / name)
    for name in map(object_file, object_names(made)):
        (out / name).parent.mkdir(exist_ok=True)
        shutil.move(made / name, out / name)
    return Manifest.parse((out / MANIFEST).read_bytes())
