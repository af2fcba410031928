"""Running a segmentation or a regrouping on this machine, into a folder."""

import shutil
from pathlib import Path

from segcore.formats.destination import check_destination, replacing_result
from segcore.formats.manifest import MANIFEST, OUTPUT_FILES, SUPERVOXELS, Manifest
from segcore.formats.objects import object_file, object_names
from segcore.formats.stored import StoredResult
from segcore.params import Params
from segcore.pipeline.runner import cores_to_use, run_workflow
from segcore.pipeline.segmentation import Regrouping, Segmentation
from segcore.progress import ProgressCallback


def run_into(
    out: Path,
    workflow: Segmentation | Regrouping,
    params: Params,
    origin: Path | StoredResult,
    progress: ProgressCallback | None,
    cores: int | None,
) -> Manifest:
    """Replace any result in `out` with the one that a workflow makes of a video or a result."""
    workflow = workflow.model_copy(update={"cores": cores_to_use(cores)})
    result = origin if isinstance(origin, StoredResult) else None
    video = origin if isinstance(origin, Path) else None
    source = origin.source.path if isinstance(origin, StoredResult) else origin
    names = [OUTPUT_FILES.get(kind, SUPERVOXELS) for kind in dict.fromkeys(params.outputs)]
    check_destination(out, source if source and source.exists() else None, names)
    with run_workflow(
        workflow, source=video, result=result, progress=progress, cores=cores
    ) as made:
        with replacing_result(out, source, names) as stage:
            for name in (*names, MANIFEST):
                shutil.move(made / name, stage / name)
        for name in map(object_file, object_names(made)):
            (out / name).parent.mkdir(exist_ok=True)
            shutil.move(made / name, out / name)
    return Manifest.parse((out / MANIFEST).read_bytes())
