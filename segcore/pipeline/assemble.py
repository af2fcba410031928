"""Join the parts of a finished second pass into a result."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Mask
from segcore.formats.destination import replacing_result
from segcore.formats.hierarchy import merges_among
from segcore.formats.manifest import (
    FORMAT_VERSION,
    LABELS,
    MANIFEST,
    OUTPUT_FILES,
    VIDEO,
    Frames,
    Layer,
    Manifest,
    Shot,
    Source,
)
from segcore.formats.shots import ShotHierarchy
from segcore.params import Params
from segcore.pipeline.parts import COUNTS, part_file
from segcore.pipeline.region_totals import RegionTotals
from segcore.version import __version__
from segcore.video.encode.sound import Sound
from segcore.video.reader import VideoReader
from segcore.video.writer import join


def assemble(
    folder: Path,
    parts: Sequence[str],
    out: Path,
    *,
    reader: VideoReader,
    source: Path,
    source_name: str | None,
    params: Params,
    colours: Bytes,
    shots: Sequence[ShotHierarchy],
) -> Manifest:
    """Write a result to `out` from the named parts in `folder`, which stay there."""
    frames = [_counts(folder, part, "frames") for part in parts]
    parts = [part for part, rows in zip(parts, frames, strict=True) if len(rows)]
    index, source_index, time, end = np.concatenate(frames).T
    if not np.array_equal(index, np.arange(len(index))):
        raise ValueError("the parts must hold every frame once, in order")
    regions = RegionTotals.total((_counts(folder, part, "regions") for part in parts), colours)
    present = np.zeros(len(colours), bool)
    present[regions.id] = True
    videos = [name for kind, name in OUTPUT_FILES.items() if kind in params.outputs]
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        engine_version=__version__,
        params=params.model_dump(mode="json"),
        source=_describe_source(reader, source, source_name),
        files=videos,
        width=reader.size[0],
        height=reader.size[1],
        frame_count=len(index),
        end_time=round(end[-1], 6),
        frames=Frames(time=time.round(6), source_index=source_index.astype(np.int32)),
        shots=[_describe_shot(shot, present) for shot in shots],
        regions=regions,
    )
    rate = Fraction(len(index) / (end[-1] - time[0])).limit_denominator(10_000)
    with replacing_result(out, source, manifest.files) as stage:
        for name in manifest.files:
            pieces = [part_file(folder, part, name) for part in parts]
            audible = name == VIDEO and reader.info.has_audio
            sound = Sound(source, reader.first_time) if audible else None
            join(pieces, stage / name, "labels" if name == LABELS else "h264", rate, sound)
        manifest.write(stage / MANIFEST)
    return manifest


def _counts(folder: Path, part: str, name: str) -> NDArray[Any]:
    with np.load(part_file(folder, part, COUNTS)) as arrays:
        return np.asarray(arrays[name])


def _describe_source(reader: VideoReader, path: Path, name: str | None) -> Source:
    return Source(
        name=_unicode(path.resolve().name if name is None else name),
        path=_unicode(str(path.resolve())) if name is None else None,
        bytes=path.stat().st_size if path.is_file() else None,
        start_time=float(reader.first_time),
        **reader.info.model_dump(include=set(Source.model_fields)),
    )


def _unicode(name: str) -> str:
    """File names can hold bytes that are no text, which JSON cannot."""
    return name.encode(errors="replace").decode()


def _describe_shot(facts: ShotHierarchy, present: Mask) -> Shot:
    background = layers = None
    if facts.layers is not None:
        background = int(facts.layers.background) if present[facts.layers.background] else None
        layers = [
            Layer(id=layer, first_frame=first, motion=motion.astype(np.float64).round(6))
            for layer, (first, motion) in sorted(facts.layers.motions.items())
            if present[layer]
        ]
    return Shot(
        first_frame=facts.first,
        last_frame=facts.last,
        regions=round(float(facts.regions), 2),
        merges=merges_among(facts, present),
        background=background,
        layers=layers,
    )
