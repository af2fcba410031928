"""Writing a result whose labels come from elsewhere than the engine."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from segcore._util.arrays import Bytes, Ints
from segcore.formats.destination import replacing_result
from segcore.formats.manifest import MANIFEST, Manifest
from segcore.formats.shots import ShotHierarchy
from segcore.params import Params
from segcore.pipeline.assemble import describe, join_video
from segcore.pipeline.parts import PartWriter, part_file
from segcore.pipeline.plan import describe_source
from segcore.pipeline.region_totals import RegionTotals
from segcore.video.reader import VideoReader


def write_given_labels(
    source: Path,
    labels: Sequence[Ints],
    out: Path,
    params: Params,
    colours: Bytes,
    shots: Sequence[ShotHierarchy],
) -> Manifest:
    """`labels` has (H, W) ids for each frame that `params` selects, and `colours` RGB by id."""
    with TemporaryDirectory() as scratch, VideoReader(source, **params.selection) as reader:
        index, stem, totals = reader.plan(), Path(scratch, "part"), RegionTotals(len(colours))
        with PartWriter(stem, reader.size, params.outputs, colours, totals) as part:
            for frame in reader.frames():
                opaque, own = frame.opaque(), labels[frame.index]
                part.write(frame.index, own if opaque is None else own * opaque)
        described, regions = describe_source(source, index, None), totals.regions(colours)
        manifest = describe(params, described, reader.size, index, shots, regions)
        with replacing_result(out, source, manifest.files) as stage:
            for name in manifest.files:
                join_video([part_file(stem, name)], stage / name, index, source)
            manifest.write(stage / MANIFEST)
    return manifest
